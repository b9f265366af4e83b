"""What circuits and detector error models share: parsing within limits, and comparing their structure."""

from __future__ import annotations

import hashlib
import marshal
import re
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any, NamedTuple

from sciverify.data.field import Field
from sciverify.data.isolation import before_native_parser
from sciverify.data.run import Entry, Frame, Run, Series
from sciverify.readers.files import File
from sciverify.readers.stim.partners import partner_finder
from sciverify.readers.text import read_text

MAX_WORDS = 30_000_000
MAX_NESTING = 64
# A candidate may say the same at greater length, with errors split or decomposed.
_SPARE_WORDS, _SPARE_FACTOR = 100_000, 20
_BYTES_PER_WORD = 64
_TAG_OR_COMMENT = re.compile(r"\[(?!-\d{1,9}\])[^\]\n]*\]?|#.*")


class Meaning(NamedTuple):
    """A circuit or model in a form that does not depend on how it was written.

    Attributes:
        sizes: Counts, such as that of the detectors.
        structure: All that must be equal exactly, item by item: strings, or tuples of integers.
        fields: The real numbers that go with those items.
    """

    sizes: dict[str, int]
    structure: list[Any]
    fields: dict[str, Field]


class Language(NamedTuple):
    """Stim's parser; the meaning of what it gives, once unrolled; and how a candidate's structure differs."""

    constructor: Callable[[str], Any]
    interpret: Callable[[Any], Meaning]
    describe: Callable[[Meaning, Meaning], str]


class _Reference(NamedTuple):
    unrolled: Any
    words: int
    meaning: Meaning
    frame: Frame


def read_program(path: str, max_words: int | None) -> tuple[str, int]:
    """Text that is safe to hand to Stim, and its length in words once unrolled. None is for text that stays rolled."""
    text = read_text(path, _BYTES_PER_WORD * (max_words or MAX_WORDS)) + "\n"
    if "\0" in text:
        raise ValueError("the file has a NUL byte, so it is not text in UTF-8")
    passes, words, before = [1], 0, ""
    # Most text has neither comments nor tags in loops, and searching it would take longer than parsing it.
    bare = _TAG_OR_COMMENT.sub(_blanked, text) if "#" in text or ("{" in text and "[" in text) else text
    for piece in bare.replace("{", "\0{\0").replace("}", "\0}\0").split("\0"):
        if piece == "{":
            head = before.rstrip()
            count = head[len(head.rstrip("0123456789")) :].lstrip("0")[:20]
            passes.append(passes[-1] * int(count or 1))
            if len(passes) > MAX_NESTING + 1:
                raise ValueError(f"loops are nested more than {MAX_NESTING} deep")
        elif piece == "}":
            passes = passes[:-1] or [1]
        else:
            words += passes[-1] * (1 + sum(piece.count(mark) for mark in " \t\n*," if mark in piece))
        before = piece
    if max_words is not None and words > max_words:
        raise ValueError(f"with its loops unrolled it has about {words} words; the limit here is {max_words}")
    return text, words


def _blanked(match: re.Match[str]) -> str:
    """Braces in tags and comments open no loop. A long tag counts as many words, since unrolling copies it."""
    return "" if match[0][0] == "#" else " " * (len(match[0]) // 16)


def program_series(files: list[File], reference: Run | None, language: Language) -> Iterator[Series]:
    """A series for each file."""
    find_partner = partner_finder(reference, "program")
    for file in files:
        partner = find_partner(file.name)
        if partner is None:
            program = cache(partial(_read_reference, file.path, language))
            loader, terms = partial(_load_reference, program), {"program": program}
        else:
            loader, terms = partial(_load_candidate, file.path, partner.terms["program"], language), {}
        yield Series(file.name, file.format, {None: Entry((file.name,), loader)}, terms=terms)


def _read_reference(path: str, language: Language) -> _Reference:
    text, words = read_program(path, MAX_WORDS)
    unrolled = parse_with(language.constructor, text).flattened()
    return _Reference(unrolled, words, meaning := language.interpret(unrolled), _frame(meaning, "none"))


def _load_reference(program: Callable[[], _Reference]) -> Frame:
    return program().frame


def _load_candidate(path: str, program: Callable[[], _Reference], language: Language) -> Frame:
    ours = program()
    text, _ = read_program(path, min(_SPARE_WORDS + _SPARE_FACTOR * ours.words, MAX_WORDS))
    unrolled = parse_with(language.constructor, text).flattened()
    if unrolled == ours.unrolled:
        return ours.frame
    theirs = language.interpret(unrolled)
    same = theirs.structure == ours.meaning.structure
    return _frame(theirs, "none" if same else language.describe(theirs, ours.meaning))


def _frame(meaning: Meaning, difference: str) -> Frame:
    """Structure goes into labels, which no tolerance can loosen. The digest covers runs that were read apart."""
    labels = {f"the number of {name}": str(size) for name, size in meaning.sizes.items()}
    labels["the difference in structure"] = difference
    # Version 2 of marshal does not record which objects are shared, so equal lists give equal bytes.
    labels["the digest of the structure"] = hashlib.sha256(marshal.dumps(meaning.structure, 2)).hexdigest()
    return Frame({name: Field.of(size) for name, size in meaning.sizes.items()} | meaning.fields, labels)


def parse_with(constructor: Callable[[str], Any], text: str) -> Any:
    """Stim reports some faults in a text as IndexError."""
    before_native_parser()
    try:
        return constructor(text)
    except (ValueError, IndexError) as error:
        raise ValueError(f"Stim cannot parse it: {shortened(str(error), 200)}") from error


def shortened(text: str, length: int = 80) -> str:
    return text if len(text) <= length else f"{text[: length - 3]}..."
