"""The stock phrases around a mathematical answer: "about", "for all real x", "the minimum is", "(a) ... (b) ..."."""

import re

from sciverify.answers.notation import END_UPRIGHT, UPRIGHT, unmarked

_FILLER = re.compile(
    r"(?i)^(⟪ ?)?(?:(?:only|just|exactly|approximately|approx|about|roughly|around|nearly|rs|there (?:are|is))\b\.?|"
    r"[~≈=])|\b(?:only|respectively)\b(?= ?⟫?$)"
)
_DOMAIN = r"(?:(?:positive|non-?negative|real|natural|integer|number|rational|arbitrary|constant|value)s?\b ?)"
_MEMBERSHIP = r"[a-zA-Z](?: ?, ?[a-z]){0,3} ?∈ ?[ℝℤℕℚRZN](?: ?[\^_] ?\(?[+*]\)?)?"
_FOR_ALL = r"(?:for (?:all|any|every|some|each)|∀)"
_QUALIFIER = re.compile(
    rf"[,;]? ?\(? ?(?:(?:(?:{_FOR_ALL}|where|with|for) ?)?{_MEMBERSHIP}|"
    rf"{_FOR_ALL} ?(?:{_DOMAIN}{{0,4}}[a-zA-Z]\b|{_DOMAIN}{{1,4}})|"
    rf"(?:where|with) [a-zA-Z] is (?:an?y? )?{_DOMAIN}{{1,4}}) ?\)?$|"
    r", (?:(?:for|where|with) )?[nkm] ?= ?[01], ?[12], ?(?:[23], ?)*(?:…|\.\.\.)$|"
    rf",? (?:{_FOR_ALL}|for) n ?≥ ?[01]$|"
    rf"^(?i:for )?(?i:all|any) {_DOMAIN}{{0,4}}(?=[a-z] ?[<>≤≥])"
)
_ENUMERATOR = re.compile(r"(?:^|[,;.]? )\(?([a-f1-6]|i{1,3})\) (?=[^-+/·×)]|-\S)")
_LEAD = re.compile(
    r"((?:[A-Za-z]+ ){0,8}?(?:[Mm](?:in|ax)(?:imum)?(?: value)?(?= -?\d)|"
    r"[A-Za-z]{3,}(?: [A-Za-z]\b)?(?= ?:| is | are )))"
    r" ?(?::|is |are )? ?(?:equal to |approximately |about )?(?![A-Za-z]{2,} )(?=.*\d)"
)
_DOUBT = re.compile(r"(?i)\b(?:not|no|never|if|unless|wrong|incorrect|false|maybe|perhaps|whether|when|for)\b")
_RESTATEMENT = re.compile(
    r" ⟪? ?\((?: ?⟪? ?(?:or|about|approximately|i\.e\.,?|[≈=]) ?⟫?(.+)|(-?\d[^()]*(?: ⟪?[^\W\d]|[°%]).*))\)⟫?$"
)


def _free_connectives(upright: re.Match[str]) -> str:
    """Take "and", "or" and punctuation out of upright text, so that they can separate parts."""
    pieces = re.split(r"(\band\b|\bor\b|(?<!\d),|,(?!\d{3})|[;=])", upright[1])
    if len(pieces) == 1:
        return upright[0] if re.search("[^\\W\\d]", upright[1]) else upright[1]
    for index, piece in enumerate(pieces):
        if not index % 2 and re.search(r"[^\W\d]{2}|^ ?[^\W\d] ?$", piece):
            pieces[index] = f"{UPRIGHT}{piece}{END_UPRIGHT}"
    return " ".join(pieces)


def _with_round_brackets(interval: re.Match[str]) -> str:
    """The French ]a, b[ is (a, b)."""
    return interval[1].replace("]", "(") + interval[2] + interval[3].replace("[", ")")


def _named_by_enumerators(text: str) -> str:
    labels = "".join(_ENUMERATOR.findall(unmarked(text, " ")))
    if len(labels) < 2 or not any(run.startswith(labels) for run in ("abcdef", "123456", "iiiiii")):
        return text
    before, *parts = _ENUMERATOR.split(unmarked(text, " "))[::2]
    return text if before else ", ".join(map("⟪part {}⟫={}".format, "abcdef", parts))


def without_prose(text: str) -> tuple[str, str]:
    """Linear text without its stock phrases, and the numbers that they say it ranges over: real or whole."""
    text = _RESTATEMENT.sub(r" ≈ \1\2", _FILLER.sub(r"\1", _named_by_enumerators(text)))
    text = re.sub(r"(?<=\S) ?⟪? or (?:about|approximately) ⟫?", " ≈ ", re.sub(r", (?:directed|pointing)\b", "", text))
    text = re.sub(f"{UPRIGHT}([^{UPRIGHT}{END_UPRIGHT}]*){END_UPRIGHT}", _free_connectives, text)
    text = " ".join(text.split()).rstrip(" ,;.").lstrip(" ,;")
    text = re.sub(r"(?:^|(?<=[∪∈] ))([][])([^][]+[,;][^][]+)([][])", _with_round_brackets, text)
    bare = unmarked(text, " ")
    found = _QUALIFIER.search(bare) if re.search("∈|∀|…|for|where|with|ll |ny ", text) else None
    if not found or found[0] == bare:
        return text, ""
    domains = {"whole": "integer|natural|[ℤℕ]|∈ ?[ZN]", "real": "real|ℝ|∈ ?R"}
    domain = next((name for name, pattern in domains.items() if re.search(pattern, found[0])), "")
    return (bare[: found.start()] + bare[found.end() :]).strip(), domain


def as_statement(part: str) -> str:
    """Turn "the minimum value is 2" into ``name = 2``."""
    found = _LEAD.match(unmarked(part, " "))
    if not found or _DOUBT.search(found[1]):
        return part
    # Count characters, so that the value keeps its marks of upright type.
    characters = [index for index, character in enumerate(part) if character not in f" {UPRIGHT}{END_UPRIGHT}"]
    start = characters[len(found[0].replace(" ", ""))]
    is_upright = part.count(UPRIGHT, 0, start) > part.count(END_UPRIGHT, 0, start)
    return f"{UPRIGHT}{found[1]}{END_UPRIGHT} = {UPRIGHT * is_upright}{part[start:]}"
