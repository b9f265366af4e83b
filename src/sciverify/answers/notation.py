r"""One linear spelling for LaTeX, Unicode and ASCII, which every reader starts from.

``\frac{a}{b}`` becomes ``((a)/(b))``, powers ``^(...)``, subscripts ``_(...)`` and symbols their Unicode characters.
What the author set upright (``\text``, ``\mathrm``) stays between two marks, since it is words or units, not algebra.
A command that has no known meaning keeps its backslash, so that nothing is silently dropped.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from typing import Any

from sciverify.answers.extra import load
from sciverify.answers.limits import MAX_NESTING
from sciverify.answers.verdicts import Unreadable

UPRIGHT, END_UPRIGHT = "⟪", "⟫"
OPENING, CLOSING = "([{⟨⌊⌈⟦", ")]}⟩⌋⌉⟧"
FUNCTIONS = (
    "arcsinh arccosh arctanh arcsin arccos arctan arccot asin acos atan sinh cosh tanh coth sech sin cos tan cot sec "
    "csc exp ln log lg sqrt cbrt root abs floor ceil binom min max gcd lcm"
).split()


def _each(names: str, value: str) -> dict[str, str]:
    return dict.fromkeys(names.split(), value)


_TEMPLATES = {
    **_each("frac dfrac tfrac cfrac nicefrac sfrac", "(({0})/({1}))"),
    **_each("binom dbinom tbinom", " binom({0},{1})"),
    **_each("text textrm textnormal textup mathrm mbox textbf textit texttt textsf textsc emph ce pu si unit", "⟪{0}⟫"),
    **_each("mathbf mathit mathsf mathtt boldsymbol bm boxed fbox underline ensuremath num tablenum", "{0}"),
    **_each("makecell thead shortstack", "{0}"),
    **_each("label hspace vspace phantom color cellcolor rowcolor tnote footnote cite citep citet", "{0:.0}"),
    **_each("SI qty", "{0} ⟪{1}⟫"),
    **_each("vec overrightarrow", "{0}⃗"),
    **_each("bar overline", "{0}̅"),
    **_each("ref eqref autoref cref", "[{0}]"),
    **{"hat": "{0}̂", "dot": "{0}̇", "ddot": "{0}̈", "tilde": "{0}̃", "operatorname": " {0} ", "ang": "{0}°"},
    **{"textsuperscript": "^({0})", "textsubscript": "_({0})", "textcolor": "{1}", "pmod": " mod {0}"},
    **{"xrightarrow": " →{0:.0} ", "mathbb": "{0}", "mathring": "{0}̊"},
}
_SYMBOLS = {
    **_each("left right big Big bigg Bigg bigl bigr Bigl Bigr biggl biggr displaystyle textstyle limits ! /", ""),
    **_each("rm bf it bfseries itshape small footnotesize centering $ [ ] ( )", ""),
    **_each(", ; : > quad qquad enspace thinspace newline", " "),
    **_each("le leq leqslant", "≤"),
    **_each("ge geq geqslant", "≥"),
    **_each("to rightarrow longrightarrow", "→"),
    **_each("rightleftharpoons leftrightarrow longleftrightarrow leftrightharpoons rightleftarrows", "⇌"),
    **_each("mid vert lvert rvert", "|"),
    **_each("dots ldots cdots", "…"),
    **_each("circ degree textdegree", "°"),
    **_each("emptyset varnothing", "∅"),
    **_each("setminus backslash smallsetminus", "∖"),
    **_each("cdot cdotp ast bullet", "·"),
    **_each("epsilon varepsilon", "ε"),
    **_each("phi varphi", "φ"),
    **_each("percent %", "%"),
    **{"ne": "≠", "neq": "≠", "lt": "<", "gt": ">", "infty": "∞", "AA": "Å", "hbar": "ħ", "prime": "'", "colon": ":"},
    **{"lfloor": "⌊", "rfloor": "⌋", "lceil": "⌈", "rceil": "⌉", "langle": "⟨", "rangle": "⟩", "\\": ";", " ": " "},
    **{"lbrace": "{", "rbrace": "}", "{": "{", "}": "}", "lor": " or ", "vee": " or ", "land": " and ", "upmu": "μ"},
    **{"imath": "i", "jmath": "j"},
    **{"wedge": " and ", "bmod": " mod ", "mod": " mod ", "celsius": "°C ", "degreeCelsius": "°C ", "angle": "∠"},
    **{"per": " per ", "squared": "^(2) ", "cubed": "^(3) ", "square": " square ", "cubic": " cubic ", "\n": " "},
    **{name: f" {name} " for name in FUNCTIONS if name not in ("sqrt", "binom", "root")},
}
_SI_PREFIXES = "atto femto pico nano micro milli centi deci hecto kilo mega giga tera peta".split()
_NUMBER_SETS = {"R": "ℝ", "Z": "ℤ", "N": "ℕ", "Q": "ℚ", "C": "ℂ"}
_CHARACTERS = str.maketrans(
    {
        **_each("− – — ‐ ‑", "-"),
        **_each("⋅ ∙ • ∗", "·"),
        **_each("′ ’ ‘", "'"),
        **_each("∘ º ˚", "°"),
        **_each("⩽ ≦", "≤"),
        **_each("⩾ ≧", "≥"),
        **_each("⟶ ➔", "→"),
        **_each("⇄ ↔", "⇌"),
        **_each("≃ ≅ ∼", "≈"),
        **{"≡": "=", "∕": "/", "⁄": "/", "∣": "|", "、": ",", "。": ".", "∆": "Δ", "″": "''", "$": "", "\u200b": ""},
    }
)
_DIGRAPHS = {"<=>": "⇌", "<->": "⇌", "-->": "→", "->": "→", "<=": "≤", ">=": "≥", "+/-": "±", "+-": "±", "**": "^"}
_DIGRAPHS |= {"<sup>": "^(", "<sub>": "_(", "</sup>": ")", "</sub>": ")", " != ": "≠"}
_DIGRAPH = re.compile("|".join(map(re.escape, _DIGRAPHS)))
# LaTeX that went through a JSON string without its backslashes doubled: "\frac" arrives as a form feed and "rac".
_SWALLOWED = re.compile(r"\f(?=rac|orall)|\t(?=ext|imes|heta|frac)|\x08(?=egin|oxed|eta|inom)|\r(?=ight|ho)")
# A cross product does not commute, so it must not be read as multiplication.
_CROSS = re.compile(r"\\times(?=[\s(]*\\(?:vec|hat|overrightarrow|mathbf|boldsymbol|bm)\W*[A-Za-z])")
_ESCAPES = {"\f": r"\f", "\t": r"\t", "\b": r"\b", "\r": r"\r"}


@cache
def latex_context() -> Any:
    """pylatexenc's table of commands, with the arguments of those that it does not know."""
    spec = load("pylatexenc.macrospec")
    arguments = {name: "{{" if "{1}" in template else "{" for name, template in _TEMPLATES.items()}
    arguments |= {name: "[" + arguments[name] for name in "SI qty si unit num makecell xrightarrow cellcolor".split()}
    arguments |= {"multicolumn": "{{{", "multirow": "[{[{[{", "caption": "*[{", "cline": "{", "addlinespace": "["}
    arguments |= {"cite": "*[[{", "citep": "*[[{", "citet": "*[[{", "hspace": "*{", "vspace": "*{", "rowcolor": "[{"}
    columns = {"tabular": "[{", "tabular*": "{[{", "tabularx": "{{", "tabulary": "{{", "longtable": "[{"}
    columns |= {"deluxetable": "{", "deluxetable*": "{"}
    context = load("pylatexenc.latexwalker").get_default_latex_context_db()
    context.add_context_category(
        "sciverify",
        prepend=True,
        macros=[spec.MacroSpec(*entry) for entry in arguments.items()],
        environments=[spec.EnvironmentSpec(*entry) for entry in columns.items()],
    )
    return context


@cache
def _symbol_table() -> Any:
    return load("pylatexenc.latex2text").get_default_latex_context_db()


def parse_latex(source: str) -> list[Any]:
    """pylatexenc's nodes for ``source``."""
    walker = load("pylatexenc.latexwalker")
    try:
        return walker.LatexWalker(source, latex_context(), tolerant_parsing=False).get_latex_nodes()[0]
    except walker.LatexWalkerError as error:
        line = f" on line {error.lineno}" if "\n" in source and getattr(error, "lineno", None) else ""
        raise Unreadable(f"malformed LaTeX{line}: {getattr(error, 'msg', error)}") from error
    except RecursionError as error:
        raise Unreadable("the LaTeX is nested too deeply") from error


def arguments_of(node: Any) -> list[list[Any]]:
    """The nodes of each argument of a command, without the optional ones."""
    given = zip(node.nodeargd.argspec, node.nodeargd.argnlist, strict=False) if node.nodeargd else ()
    return [getattr(argument, "nodelist", [argument]) for kind, argument in given if kind == "{" and argument]


def _render_command(node: Any, in_unit: bool) -> str:
    name = node.macroname
    takes_unit = name in ("SI", "qty", "si", "unit")
    parts = [render(part, True).strip() if takes_unit else render(part, in_unit) for part in arguments_of(node)]
    if name == "sqrt" and parts:
        index = node.nodeargd.argnlist[0]
        return f" root({parts[0]},{render(index.nodelist)})" if index else f" sqrt({parts[0]})"
    if name == "mathbb" and parts:
        return _NUMBER_SETS.get(parts[0].strip(), parts[0])
    if name in _TEMPLATES:
        if len(parts) <= ("{1}" in _TEMPLATES[name]):
            raise Unreadable(f"\\{name} lacks an argument")
        if unicodedata.combining(_TEMPLATES[name][-1]):
            parts[0] = base if len(base := unmarked(parts[0])) == 1 else f"({base})"
        return _TEMPLATES[name].format(*parts)
    if name in _SYMBOLS:
        return _SYMBOLS[name]
    if in_unit and name not in ("mu", "Omega"):
        return name if name in _SI_PREFIXES else f"{name} "
    symbol = getattr(_symbol_table().get_macro_spec(name), "simplify_repl", None)
    return symbol if isinstance(symbol, str) and len(symbol) == 1 and not parts else f"\\{name} " + " ".join(parts)


def _render_group(inside: str, before: str, after: str) -> str:
    if before.endswith(("^", "_", *FUNCTIONS)) or (after.startswith("^") and re.search(r".[-+/]", inside)):
        return f"({inside})"
    if "\\over " in inside:
        return "(({})/({}))".format(*inside.split("\\over ", 1))
    # Plain text writes a set without backslashes.
    return "{" + inside + "}" if re.search(r"\S ?[,|] ?\S", inside) and not before and not after else inside


def _render_case(row: str) -> str:
    """A row of ``cases``: a value and its condition stay together as a pair."""
    row = re.sub(r"⟪ ?(?:if|when|for) ?⟫|& ?(?==)", " ", row)
    pieces = [piece for piece in split_outside_brackets(row, "[&,]")[0] if piece]
    return f"⟨{', '.join(pieces)}⟩" if len(pieces) > 1 else "".join(pieces)


def render(nodes: Sequence[Any], in_unit: bool = False) -> str:
    """The linear spelling of pylatexenc's nodes. `tidy` finishes it."""
    text = ""
    for index, node in enumerate(nodes):
        match type(node).__name__:
            case "LatexCharsNode":
                text += node.chars
            case "LatexSpecialsNode":
                text += node.specials_chars.replace("~", " ")
            case "LatexMacroNode":
                command = _render_command(node, in_unit)
                text += f"({command})" if text.endswith(("^", "_")) else command
            case "LatexMathNode":
                text += render(node.nodelist, in_unit)
            case "LatexGroupNode":
                after = "".join(getattr(following, "chars", "?") for following in nodes[index + 1 : index + 2])
                text += _render_group(render(node.nodelist, in_unit), text[-12:].rstrip(), after.strip())
            case "LatexEnvironmentNode":
                body, name = render(node.nodelist), node.environmentname
                if re.fullmatch("[pbB]?matrix|smallmatrix|array", name):
                    text += f"⟦{body}⟧"
                elif name.endswith("cases"):
                    text += "; ".join(map(_render_case, body.split(";")))
                elif re.match("align|gather|equation|split", name):
                    text += body.replace("&", " ")
                else:
                    text += f"\\{name} ⟦{body}⟧"
    return text


def tidy(text: str) -> str:
    """Give each symbol one spelling."""
    text = _DIGRAPH.sub(lambda found: _DIGRAPHS[found[0]], text.translate(_CHARACTERS))
    if not text.isascii():
        text = re.sub("[⁰¹²³⁴-⁹⁺⁻ⁿ]+", r"^(\g<0>)", text)
        text = re.sub("(?<=[①-⑨]) ?(?=[①-⑨])", ", ", text)
        text = re.sub("[₀-₉₊₋ₐ-ₜ]+", r"_(\g<0>)", text)
        text = re.sub("[¼-¾⅐-⅞]", lambda found: "(({})/({}))".format(*_compatible(found).split("⁄")), text)
        text = re.sub("[^ℝℤℕℚℂ…]+", _compatible, text).translate(_CHARACTERS)
        text = re.sub(r"\^\s*(?:\(\s*⟪?([°']+)⟫?\s*\)|(°))", r"\1\2", text)
    return " ".join(text.replace("^(')", "'").split())


def _compatible(found: re.Match[str]) -> str:
    return unicodedata.normalize("NFKC", found[0])


@lru_cache(maxsize=1024)
def plain(text: str) -> str:
    r"""The linear spelling of a short text.

    >>> plain(r"\frac{\pi}{2} \times 10^{-3}"), plain("5 m·s⁻¹")
    ('((π)/(2)) ×10^(-3)', '5 m·s^(-1)')
    """
    text = _SWALLOWED.sub(lambda found: _ESCAPES[found[0]], text)
    text = re.sub(r"(\\[A-Za-z]+)\$", r"\1 ", text).replace("\\$", "").replace("$", "")
    if max(depths(text), default=0) > MAX_NESTING:
        raise Unreadable(f"brackets are nested more than {MAX_NESTING} deep")
    if "\\" in text or "{" in text:
        text = re.sub(r"(?<!\\)%", r"\\%", re.sub(r"\\(?:left|right)\.|(?<!\\)\\[][()]", " ", text))
        text = re.sub(r"(?<=\\log_)(\d)(?=\d\b(?! ?[\d(\\a-z]))", r"{\1}", _CROSS.sub("⨯", text))
        text = render(parse_latex(text.replace(",\\!", ",")))
    return tidy(text)


def unmarked(text: str, gap: str = "") -> str:
    """Linear text without the marks of upright type."""
    return " ".join(text.replace(UPRIGHT, gap).replace(END_UPRIGHT, gap).split())


def depths(text: str) -> Iterator[int]:
    """How many brackets hold each character. A bracket holds itself, and kinds may mix, as in ``[0, 1)``."""
    depth = 0
    for character in text:
        depth += character in OPENING
        yield depth
        depth -= character in CLOSING


def split_outside_brackets(text: str, separator: str) -> tuple[list[str], list[str]]:
    """The pieces of ``text``, and the matches of the pattern ``separator`` between them."""
    matches = list(re.finditer(separator, text))
    depth = list(depths(text)) if matches else []
    cuts = [match for match in matches if depth[match.start()] == 0]
    edges = [0, *(edge for cut in cuts for edge in cut.span()), len(text)]
    pieces = [text[start:end].strip() for start, end in zip(edges[::2], edges[1::2], strict=True)]
    return pieces, [cut[0].strip() for cut in cuts]


def brackets_around(text: str) -> str:
    """The pair of brackets that holds the whole of ``text``, or an empty string."""
    enclosed = len(text) > 1 and text[0] in OPENING and text[-1] in CLOSING
    return text[0] + text[-1] if enclosed and min(depths(" ".join(text[:-1]) + " ")) > 0 else ""
