"""What circuits and detector error models share: parsing within limits, and comparing their structure."""

from __future__ import annotations

import hashlib
import marshal
import os
import re
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any, NamedTuple

from sciverify.data.access import read_bytes
from sciverify.data.errors import TaskError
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
_TAG_OR_COMMENT = re.compile(r"\[[^\]\n]*\]?|#.*")


class Meaning(NamedTuple):
    """A circuit or model in a form that does not depend on how it was written.

    Attributes:
        sizes: Counts, such as that of the detectors.
        structure: All that must be equal exactly, item by item: strings, or tuples of integers.
        fields: The real numbers that go with those items.
        words: The length of the text with every loop unrolled.
    """

    sizes: dict[str, int]
    structure: list[Any]
    fields: dict[str, Field]
    words: int


Interpret = Callable[[str, int], Meaning]
Describe = Callable[[Meaning, Meaning], str]


def read_program(path: str, max_words: int | None) -> tuple[str, int]:
    """Text that is safe to hand to Stim, and its length in words once unrolled. None is for text that stays rolled."""
    text = read_text(path, _BYTES_PER_WORD * (max_words or MAX_WORDS)) + "\n"
    if "\0" in text:
        raise ValueError("the file has a NUL byte, so it is not text in UTF-8")
    passes, words, before = [1], 0, ""
    for piece in re.split(r"([{}])", _TAG_OR_COMMENT.sub(_blanked, text)):
        if piece == "{":
            head = before.rstrip()
            count = head[len(head.rstrip("0123456789")) :].lstrip("0")[:20]
            passes.append(passes[-1] * int(count or 1))
            if len(passes) > MAX_NESTING + 1:
                raise ValueError(f"loops are nested more than {MAX_NESTING} deep")
        elif piece == "}":
            passes = passes[:-1] or [1]
        else:
            words += passes[-1] * (1 + sum(map(piece.count, " \t\n*,")))
        before = piece
    if max_words is not None and words > max_words:
        raise ValueError(f"with its loops unrolled it has about {words} words; the limit here is {max_words}")
    return text, words


def _blanked(match: re.Match[str]) -> str:
    """Braces in tags and comments open no loop. A long tag counts as many words, since unrolling copies it."""
    return "" if match[0][0] == "#" else " " * (len(match[0]) // 16)


def program_series(
    files: list[File], reference: Run | None, interpret: Interpret, describe: Describe
) -> Iterator[Series]:
    """A series for each file. `describe` says how a candidate's structure differs from the reference's."""
    find_partner = partner_finder(reference, "meaning")
    for file in files:
        if unknown := file.options.keys() - {"format"}:
            raise TaskError(f"{file.name}: the format {file.format} has no option {min(unknown)!r}")
        partner = find_partner(file.name)
        if partner is None:
            meaning = cache(partial(interpret, file.path, MAX_WORDS))
            loader, terms = partial(_load_reference, meaning), {"meaning": meaning, "path": file.path}
        else:
            loader, terms = partial(_load_candidate, file, partner, interpret, describe), {}
        yield Series(file.name, file.format, {None: Entry((file.name,), loader)}, terms=terms)


def _load_reference(meaning: Callable[[], Meaning]) -> Frame:
    return _frame(meaning(), "none")


def _load_candidate(file: File, partner: Series, interpret: Interpret, describe: Describe) -> Frame:
    ours = partner.terms["meaning"]()
    if file.format == partner.format and _same_bytes(file.path, partner.terms["path"]):
        return _frame(ours, "none")
    theirs = interpret(file.path, min(_SPARE_WORDS + _SPARE_FACTOR * ours.words, MAX_WORDS))
    return _frame(theirs, "none" if theirs.structure == ours.structure else describe(theirs, ours))


def _same_bytes(*paths: str) -> bool:
    """`filecmp` would remember its answer for files that were rewritten within one tick of the clock."""
    return len(set(map(os.path.getsize, paths))) == 1 and len(set(map(read_bytes, paths))) == 1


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
