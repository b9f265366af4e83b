"""Stim's shot files. Whatever its format, each is one field of packed bits, in a series named by the file's stem."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from functools import partial

from sciverify.data.access import open_binary
from sciverify.data.run import Entry, Frame, Run, Series, explain
from sciverify.readers.files import File
from sciverify.readers.stim.encodings import BYTE_ORDER_MARK, packed_shots
from sciverify.readers.stim.partners import partner_finder
from sciverify.readers.stim.widths import ADVICE, MAX_WIDTH, Surroundings, Width, width_from_options


def read(files: list[File], reference: Run | None) -> Iterator[Series]:
    find_partner, surroundings = partner_finder(reference, "width"), Surroundings()
    for file in files:
        name, given = os.path.splitext(file.name)[0], width_from_options(file)
        partner = find_partner(file.name) or find_partner(name)
        if partner is not None and reference is not None and not reference.lone:
            # The file that has the reference's own name is the one that counts.
            own = os.path.join(os.path.dirname(file.path), partner.files[0].rpartition("/")[2])
            name = partner.name if file.name in partner.files or not os.path.lexists(own) else file.name
        # Numbered logs end in `.01` too.
        if file.format == "stim-01" and not (file.claimed or given or _starts_with_bits(file)):
            continue
        try:
            if partner is not None:
                width = Width(*map(partner.terms.get, Width._fields))  # type: ignore[arg-type]
            else:
                width = given or _find_width(file, None if reference else surroundings)
        except (ValueError, OSError) as error:
            yield Series(name, file.format, {}, errors={file.name: f"{file.name}: {explain(error)}"})
        else:
            entry = Entry((file.name,), partial(_load, file, width))
            yield Series(name, file.format, {None: entry}, terms=width.terms)


def _starts_with_bits(file: File) -> bool:
    return re.match(rb"[01]*\Z|[01]+[\r\n]", file.head.removeprefix(BYTE_ORDER_MARK)) is not None


def _find_width(file: File, surroundings: Surroundings | None) -> Width:
    """A candidate has no surroundings: its own circuit never decides how its shots are read."""
    own = _line_length(file) if file.format == "stim-01" else 0
    try:
        width = surroundings and surroundings.width(file, partial(_check_fit, file))
    except ValueError:
        if not own:
            raise
        width = None
    if not width and not own:
        raise ValueError(f"the number of bits in a shot is not known; {ADVICE}")
    return width or Width(own)


def _line_length(file: File) -> int:
    with open_binary(file.path) as stream:
        return len(stream.readline(MAX_WIDTH).removeprefix(BYTE_ORDER_MARK).rstrip(b"\r\n"))


def _check_fit(file: File, width: Width) -> None:
    row = _load(file, width).fields["shots"].shape[1]
    if file.format == "stim-b8" and max(file.head[row - 1 :: row], default=0) >> (width.width - 8 * row + 8):
        raise ValueError("the padding bits are not zero")


def _with_letters(file: File, width: Width) -> Width:
    """A bare width does for `dets` if the bits are all measurements or all detectors."""
    if file.format != "stim-dets" or width.detectors is not None:
        return width
    return Width.of(width.width) if b" M" in file.head else Width.of(0, width.width)


def _load(file: File, width: Width) -> Frame:
    shots = packed_shots(file, file.format.removeprefix("stim-"), _with_letters(file, width))
    return Frame({"shots": shots}, {"the number of bits in a shot": str(width.width)})
