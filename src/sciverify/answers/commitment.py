"""Does a response stand by its answer? The text on each side may hedge it, deny it or make it a part of another."""

import re

SENTENCE_END = re.compile(r"(?<!approx)(?<!\bsq)(?<!i\.e)(?<!e\.g)[.!?][*$]*\s+(?=[A-Z*#])|\n")
WITHDRAWAL = re.compile(
    r"(?i)\b(?:wait(?! times?\b)|(?:hold|hang) on(?=[.,!])|actually|on reflection|oops|whoops|sorry|"
    r"(?:edit|update)\**:|let me re(?:comp|calc|do)\w*|on second thought|(?:scratch|scrap) that|correction|erratum|"
    r"retract|withdraw|disregard|"
    r"(?:that|this|it|which|answer)(?: is|'s| was| seems| must be) "
    r"(?:wrong|incorrect|false|impossible|not (?:right|correct))|"
    r"(?:cannot|can't|unable to|could not|couldn't|do not|don't) "
    r"(?:tell|determine|decide|know|answer|say|be sure|solve)|instead|no,|"
    r"i (?:made an? (?:mistake|error)|was wrong|meant?|forgot|missed|misread|miscounted|overlooked)|"
    r"(?:true|real|correct|right|actual) (?:value|result|one|total|count) is|"
    r"(?:however|but)\b[^.]{0,100}(?:should|must) be|but (?:i|we) (?:get|got|find|found|obtain)|"
    r"(?:but|however,) (?:this|that|it) contradicts|answer is also|alternative_answer|"
    r"(?:can't|cannot) be (?:right|correct)|take (?:that|it) back)(?!\w)"
)
REFUSAL = re.compile(
    r"(?i)\bI(?: cannot| can't| won't| am unable to|'m unable to) (?:help|answer|solve|assist)(?: you)?(?: with)?"
    r"(?: (?:that|this|it|your)(?: question| problem| request)?)?[.!]"
)
# A number after it may only restate the answer, which `rivals` can tell.
OR_ABROAD = re.compile(r"(?i)[\s$*.,;()\]\\]*(?:(?:oder|ou(?! seja)|oppure|или|bzw\.)(?!\w)|o(?= \W{0,2}\d))")
_BOUND = re.compile(r"(?i)(?:\ban? |^\W*|\{)(?:upper|lower) (?:bound|limit)(?::|(?: (?:on|for) [\w ]+?)? (?:is|of))")
_IS_TIGHT = re.compile(r"(?i)\b(?:tight|sharp|attain|achiev|reach|equality|construction|exact|maxim|minim|optim)")
_GOAL = re.compile(r"(?i)\b(?:need|want|have|wish|remains) to (?:show|prove)(?: that)? the (?:final |correct )?\Z")
_CLAUSE = re.compile(r"(?i)[,;] (?:and|so)\b|\b(?:thus|hence|therefore)\b")
_HEDGE = re.compile(
    r"(?i)\b(?:(?<!who )(?<!that )either(?! (?:case|way))|maybe|perhaps|possibly|"
    r"(?:(?:might|may|could)(?: also| well)?|can also) be(?! [a-z]+e[dn]\b)|unsure|guess|"
    r"give or take(?! round)|somewhere (?:near|around)|take your pick|shot in the dark|"
    r"(?:coin (?:flip|toss)|toss-up)(?= between)|(?:pure|mere) speculation|as a (?:fallback|backup)|"
    r"not out of the question|(?:can't|cannot) choose|equally (?:good|likely) (?:bet|answer|choice)|"
    r"vielleicht|eventuell|peut-être|quizás|tal vez|forse|возможно|(?:也可能|或许|也许)\w*|"
    r"not (?:entirely |quite )?(?:sure|certain)|alternatively|another (?:possible )?(?:answer|possibility)|"
    r"(?:also|equally) (?:an? )?(?:possible|acceptable|valid|correct|plausible))\b"
)
_DENIAL = re.compile(
    r"(?i)(?:\bnot|n't|\bnever|\bcannot|\\neq?|≠|(?<![-=])(?<!<b)(?<![a-z]{2})(?<=.)[<>]|[≤≥]|\\[lg](?:eq?|t)(?:slant)?|"
    r"\b(?:at least|at most|than|except))(?: be| is| have| get| equal(?: to)?|:)?[\s$*(\\]*\Z|"
    r"\b(?:wrong|incorrect) (?:\w+ ){0,2}\W*\Z|"
    r"(?:not|n't) (?:tell|think|believe|true|say|know|claim|the case|clear)\b|"
    r"\b(?:doubt|mistake(?! [a-z]+ [a-z]+)|rule out|eliminate|exclude|neither|nor)\b(?: \w+)?\W*\Z|"
    r"\bdoubt (?:that|the)\b|"
    r"\b(?:suppose|assume|whether|if)(?: that)? the (?:final |correct )?(?:answer is\W*)?\Z"
)
_EARLIER_RIVAL = re.compile(
    r"(?:\d(?: \S{1,6})?|\b[A-J]\)?|\$|\\\)),? (?:or|或|versus) (?:(?:it|the \w+) (?:is )?|[^a-z]{0,12}|\w ?= ?\W*)\Z"
)
_LATER_RIVAL = re.compile(
    r"(?i)[\s$*.,;，()\]\\]*(?:q?quad\s*\\?)?(?:text\{ ?)?"
    r"(?:or\b|或|または|\?|but (?:the \w+|it) is \W{0,3}\d)"
)
_OTHER_CASE = re.compile(
    r"[ $\\(),]*(?:unless\b|[^.\n\d]{0,30} but \W{0,2}\d|(?:if|for|when|assuming)\b[^.\n]{0,80}"
    r"(?:otherwise|(?:and|[,;]) \W{0,2}\d\S* (?:if|for|when)\b|; [^.\n]{0,40}it (?:is|would be) \W{0,2}\d))"
)
_IS_WRONG = re.compile(r"(?i)[\s$*\\)]*is (?:not|(?:\w+ ){0,3}(?:wrong|incorrect))")
_DANGLING = re.compile(r"(?i)(?:\b(?:the|of|is|to|and|or|but|with|that|we|so|if|then|let me \w+)|[,=+(]|\.\.\.|…)\s*\Z")
_OFFER_OF_HELP = re.compile(
    r"(?:Would you like|Do you want|Let me know|Feel free|If you(?:'d| would)? like)[^\d.?!]{0,200}+\W*+\Z"
)
_SPACE = r"(?: |\\[,;! ])*+"
_OPERATOR = r"(?:[×·÷±√]|\\(?:times|cdot|div|pm|mp|cup|cap|setminus|sqrt|ln|log|exp|sin|cos|tan|pi)(?![a-z]))"
_TERM = r"(?:\d|\\(?![][()]|text|q?quad)|[a-zA-Z]\b(?! [a-z])|[π√])"
_HEADING = re.compile(r"(?i)\b(?:answer|problem|part|step|question|q) ?\d+[.:]\Z")
_FORMULA_BEFORE = re.compile(
    "|".join(
        rf"{pattern}\Z"
        for pattern in (
            r"(?:[\w$] ?[-+/^]|^\$*[-+]|[\d}][-+]|−|-\\[,;!])",
            rf"(?:[\d}}π=]|\\[a-z]+|\b[a-z]|[-+][^()]*\)) ?(?:[-+/]|(?<=\d )\*){_SPACE}",
            rf"{_OPERATOR}(?:_\S+)?{_SPACE}[{{(]?",
            r"(?:\d\.?|[-+][^()]*\)\(?|\$\d+ ?: ?|\d:)",  # digits, a factor or a ratio
            r"(?:[\^_]|frac|frac\{.*\})\{",
            r"[(\[{](?:-?[\d.]+, ?)+",  # a tuple or a set
            r"(?:between \W{0,2}\d\S* (?:\S+ )?and|(?:is|are) (?:negative|minus)|is the \w+ root of)[ $\\(]+",
            r"answer is (?:twice|half|(?:a|one)[- ]\w+)(?: of)?[ $\\(]+",
        )
    )
)
_FORMULA_AFTER = re.compile(
    "|".join(
        (
            rf"{_SPACE}(?:[-+]{_SPACE}{_TERM}|[/*] ?\d|\^\{{?[-\d]|{_OPERATOR}|\\d?frac|π)",
            rf"{_SPACE}[a-fi-knp-rt-z!](?:[$^]|\\[)\]])",  # a symbol that is no unit
            r"[.:]?\d|_",
            r"(?:, ?(?:-?[\d.]+|\\infty))+(?:[)\]]|\\\})",
            r"[ $\\)]+(?:to \W{0,2}\d|and a (?:half|quarter|third)|squared|cubed)",
        )
    )
)


class NoAnswer(Exception):
    """The response commits to no answer: it is empty, cut off, hedged or withdrawn."""


def sentence_before(text: str, place: int) -> str:
    """The sentence that holds ``place``, up to there."""
    return SENTENCE_END.split(text[max(place - 400, 0) : place])[-1]


def _last_clause(text: str) -> str:
    return _CLAUSE.split(sentence_before(text, len(text)))[-1]


def calls_it_a_bound(before: str, answer: str, after: str) -> bool:
    """Whether the answer is named as a bound, with no word of its being reached."""
    is_bound = _BOUND.search(answer) or re.search(rf"{_BOUND.pattern}\W*\Z", _last_clause(before))
    return bool(is_bound and not _IS_TIGHT.search(before[-400:] + after))


def check_commitment(before: str, answer: str, after: str) -> None:
    """Raise `NoAnswer` unless the response, which is these three in a row, offers ``answer`` and nothing else."""
    lead, tail = _last_clause(before)[-200:], _OFFER_OF_HELP.sub("", after)
    if _FORMULA_BEFORE.search(_HEADING.sub("", lead)) or _FORMULA_AFTER.match(tail):
        raise NoAnswer("the box holds only a part of the answer")
    if _DENIAL.search(lead):
        raise NoAnswer("the response denies this answer")
    if _HEDGE.search(f"{lead} {answer} {tail}") or _EARLIER_RIVAL.search(lead):
        raise NoAnswer("the response hedges")
    abroad = OR_ABROAD.match(tail)
    if _LATER_RIVAL.match(tail) or _OTHER_CASE.match(tail) or (abroad and not re.search(r"\d", tail[abroad.end() :])):
        raise NoAnswer("the response offers a rival answer")
    after_letter = answer if re.match(r"[A-J]\. ", answer) else ""
    if WITHDRAWAL.search(f"{after_letter} {tail}") or _IS_WRONG.match(tail):
        raise NoAnswer("the response withdraws its answer")
    if _GOAL.search(lead) and not re.search(r"[a-z].*[.!$\]]\W*\Z", tail[-200:], re.DOTALL):
        raise NoAnswer("the response stops before it shows its answer")
    if _DANGLING.search(tail[-40:]):
        raise NoAnswer("the response is cut off after its answer")
