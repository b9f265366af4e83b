"""DNA, RNA and peptide sequences. Nothing is complemented, transcribed or translated."""

import re

from sciverify.answers.notation import unmarked
from sciverify.answers.verdicts import Result, Unreadable, decide, undecided

_NAMES = (
    "alanine arginine asparagine aspartate cysteine glutamine glutamate glycine histidine isoleucine leucine lysine "
    "methionine phenylalanine proline serine threonine tryptophan tyrosine valine"
).split()
_CODES = "ala arg asn asp cys gln glu gly his ile leu lys met phe pro ser thr trp tyr val".split()
_RESIDUES = dict(zip(_NAMES + _CODES, "ARNDCQEGHILKMFPSTWYV" * 2, strict=True))
_RESIDUE = re.compile("|".join(_RESIDUES), re.IGNORECASE)
_STRAND = re.compile(r"(?:([53]) ?' ?-?)?(.*?)(?:-? ?([53]) ?')?")
_TERMINI = re.compile(r"^(?:H2N|NH2|H|N)-(?=[A-Z][a-z]{2})(.*?)-(?:COOH|OH|C)$")


def without_header(text: str) -> str:
    """Raw text without the header line of a FASTA record, or a label such as ``mRNA:``."""
    return re.sub(r"\A\s*>.*\n|\A(?:[mt]?RNA|c?DNA|[Pp]eptide|[Ss]equence)(?: sequence)?: ", "", text)


def is_sequence(text: str) -> bool:
    text = unmarked(text)
    codes = "|".join(code.title() for code in _CODES)
    return bool(
        re.fullmatch(
            rf"[53] ?'[- ]*[ACGTUacgtu -]+[53] ?'|(?:[ACGTU]{{3}} ?){{2,}}[ACGTU]*|(?:(?:{codes})[- ]*){{2,}}", text
        )
    )


def _read(text: str) -> tuple[str, bool]:
    """The one-letter codes from 5' to 3' or from N to C, and whether residues were named."""
    found = _STRAND.fullmatch(_TERMINI.sub(r"\1", unmarked(text)))
    if not found or (found[1] and found[1] == found[3]):
        raise Unreadable("the ends of the strand are marked alike")
    body = re.sub(r"(?i)[-, ]+\(?stop\)?$|\*$", "", found[2].strip())
    letters = re.sub(r"[-\s,→]", "", body)
    # In capitals and without separators, "ALA" is three residues.
    is_spelled_out = not body.isupper() or letters != body
    if is_spelled_out and letters and not _RESIDUE.sub("", letters):
        return "".join(_RESIDUES[name.lower()] for name in _RESIDUE.findall(letters)), True
    if not re.fullmatch(r"[A-Z]+|[a-z]+", letters) or (
        letters.islower() and " " in body and re.search("[^acgtun]", letters)
    ):
        raise Unreadable(f"{body[:30]!r} is not a sequence")
    return letters.upper()[:: -1 if found[1] == "3" or found[3] == "5" else 1], False


def compare_sequences(answer: str, gold: str) -> Result:
    (first, first_named), (second, second_named) = _read(answer), _read(gold)
    if first == second and first_named != second_named and "'" in answer + gold:
        return undecided("one sequence is a peptide and the other a nucleic acid")
    return decide(first == second, "sequences")
