"""The body of a LaTeX document, with its own commands and those of common packages written out."""

import re

from sciverify.answers.verdicts import Unreadable

GROUP = r"\{((?:[^{}]|" + r"\{(?:[^{}]|" * 4 + r"\{[^{}]*+\}" + r")*+\}" * 4 + r")*+)\}"
_ARGUMENT = re.compile(rf"\s*{GROUP}")
_DEFINITION = re.compile(
    rf"(?m)^[ \t]*\\(?:(?:new|provide)command\*?|def)\{{?\\([A-Za-z]+)\}}?(?:\[(\d)\]|(?:#(\d))*){GROUP}"
)
_COMMAND = re.compile(r"\\(?:([A-Za-z]+)|.)|%.*")
_HIDDEN = re.compile(
    r"(?ms)^[ \t]*\\iffalse\b.*?(?:\\fi\b|\\else\b|\Z)|"
    r"^[ \t]*\\begin\{(lstlisting|minted|comment)\}.*?(?:\\end\{\1\}|\Z)"
)
# The widths and trims of rules are no arguments that pylatexenc knows.
_RULE_OPTIONS = re.compile(r"(\\(?:top|c?mid|bottom)rule)\s*(?:\[[^]]{0,20}\])?(?:\([lr][^)]{0,40}\))?")
_ROUNDS = 4
_MAX_EXPANDED = 3_000_000
# The number of arguments and the text of each command.
_BUILT_IN = {
    **dict.fromkeys("xspace nodata startdata enddata tiny scriptsize normalsize large boldmath".split(), (0, "")),
    **dict.fromkeys("url tablefootmark tablenotemark tablewidth tabletypesize noalign".split(), (1, "")),
    **dict.fromkeys("rlap llap colhead uline textsl".split(), (1, "{#1}")),
    **dict.fromkeys("href rotatebox raisebox".split(), (2, "{#2}")),
    "tablecaption": (1, r"\caption{#1}"),
    "tablehead": (1, r"#1\\\midrule "),
    "specialrule": (3, r"\midrule "),
    **dict.fromkeys("colrule botrule tableline hdashline".split(), (0, r"\hline ")),
    **dict.fromkeys("Xhline hhline cdashline".split(), (1, r"\hline ")),
}


def _blanked(found: re.Match[str]) -> str:
    return "\n" * found[0].count("\n")


def _expanded(text: str, definitions: dict[str, tuple[int, str]]) -> str:
    pieces, end, size = [], 0, len(text)
    for command in _COMMAND.finditer(text):
        if command[1] not in definitions or command.start() < end:
            continue
        (count, template), position = definitions[command[1]], command.end()
        arguments: list[str] = []
        while len(arguments) < count and (argument := _ARGUMENT.match(text, position)):
            arguments.append(argument[1])
            position = argument.end()
        if len(arguments) == count:
            size += len(template) + template.count("#") * max(map(len, arguments), default=0)
            if size > _MAX_EXPANDED:
                raise Unreadable(f"the document's own commands expand to more than {_MAX_EXPANDED:,} characters")
            for number, value in enumerate(arguments, 1):
                template = template.replace(f"#{number}", value)
            before = text[end : command.start()]
            # The name of a command just before must not run on into the template's letters.
            pieces += [before, " " * bool(re.search(r"\\[A-Za-z]+$", before[-30:])), template]
            end = position
    return "".join(pieces) + text[end:]


def expanded_body(source: str) -> str:
    """Line numbers are kept, so that a message can point into the file."""
    source = _HIDDEN.sub(_blanked, source)
    definitions = _BUILT_IN | {
        name: (int(count or last or 0), re.sub(r"(?<!\\)%.*|\n", " ", text))
        for name, count, last, text in _DEFINITION.findall(source)
    }
    source = _DEFINITION.sub(_blanked, source)
    preamble, begin, body = source.rpartition("\\begin{document}")
    body = "\n" * preamble.count("\n") + body.partition("\\end{document}")[0] if begin else source
    for _ in range(_ROUNDS):
        body = _expanded(body, definitions)
    return _RULE_OPTIONS.sub(r"\1 ", body).replace("\\cmidrule", "\\cline")
