"""What the wording of a question says about its answer."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import permutations

from sciverify.answers.notation import plain, unmarked
from sciverify.answers.quantities import find_quantities
from sciverify.answers.units import Unit, leading_unit
from sciverify.answers.verdicts import Unreadable

_REQUEST = re.compile(r"(?i)\?|\b(?:find|give|calculate|compute|determine|estimate|express|state|list|what|how)\b")
_TEMPERATURE_CHANGE = re.compile(
    r"(?i)by how (?:much|many)|temperature (?:change|difference|rise|increase|decrease|drop)|Δ ?T|"
    r"(?:change|difference|rise|increase|decrease|drop) (?:in|of) (?:\w+ )?temperature|point (?:depression|elevation)"
)


@lru_cache(maxsize=64)
def wording(question: str) -> str:
    """The end of the question in linear spelling, or nothing if it cannot be read."""
    try:
        return unmarked(plain(question[-4000:]))
    except Unreadable:
        return ""


def _request(question: str) -> str:
    """The question from the last sentence that asks for something."""
    sentences = re.split(r"(?<=[.?]) (?=[A-Z])", wording(question))
    asking = [index for index, sentence in enumerate(sentences) if _REQUEST.search(sentence)]
    return " ".join(sentences[asking[-1] if asking else -1 :])


def asked_unit(question: str) -> Unit | None:
    request = _request(question)
    cues = re.finditer(r"(?i)\b(?:in(?: units of)?|how many|nearest(?: \w+ of an?)?) ", request)
    return next(filter(None, (leading_unit(request[cue.end() :], prose=True)[0] for cue in cues)), None)


def works_in(question: str, unit: Unit) -> bool:
    """Whether ``unit``, or its square or cube root, is the only one of its kind among the question's numbers."""
    units = {found.unit for _, found in find_quantities(wording(question)) if found.unit}
    powers = {given.times(given, extra) for given in units for extra in (1, 2)} | units
    return {other for other in powers if other.dimension == unit.dimension} == {unit}


def asks_temperature_change(question: str) -> bool:
    if not re.search(r"(?i)temperature|(?:Delta|Δ) ?T|depression|elevation|warm|cool", question):
        return False
    request = _request(question)
    return bool(_TEMPERATURE_CHANGE.search(request)) and not re.search(r"(?i)(?:final|new|what) temperature", request)


def fixes_order(question: str) -> bool:
    return bool(
        re.search(r"(?i)respectively\W*$|\bin (?:\w+ )?order\b(?! (?:to|for|that))|\brank\b", _request(question))
    )


def asks_rewriting(question: str) -> bool:
    return bool(re.search(r"(?i)\b(?:simplify|factor|factori[sz]e|expand|evaluate|compute|calculate)\b", question))


def quotes(question: str, text: str) -> bool:
    return unmarked(text).replace(" ", "") in wording(question).replace(" ", "")


def order_of(names: Sequence[str], question: str) -> Sequence[str]:
    """The order in which values for ``names`` are meant when they are written without them."""
    if len(names) <= 4:
        for order in permutations(names):
            if re.search(r"(?<!\w)" + r" ?(?:,|,? and) ?".join(map(re.escape, order)) + r"(?!\w)", _request(question)):
                return order
    return sorted(names) if "".join(sorted(names)).lower() in "abcdefghijklmnopqrstuvwxyz" else names


def asks_bound(question: str) -> bool:
    return bool(re.search(r"(?i)bound|limit|maxim|minim|largest|smallest|greatest|\b(?:most|least)\b", question))
