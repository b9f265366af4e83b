"""Read a document and its claims."""

from os import PathLike
from pathlib import Path

from sciverify.answers.files import parse_json, read_text
from sciverify.answers.verdicts import Unreadable
from sciverify.claims.latex import read_latex
from sciverify.claims.markdown import read_markdown
from sciverify.claims.statements import Claim
from sciverify.claims.tables import Document
from sciverify.data.errors import ReadError, TaskError

MAX_DOCUMENT_BYTES = 2_000_000
_FORMATS = {".md": "markdown", ".markdown": "markdown", ".tex": "latex", ".latex": "latex"}


def parse_document(source: str, *, format: str) -> Document:
    r"""Read the tables and sections of ``source``, whose ``format`` is ``markdown`` or ``latex``.

    >>> parse_document(r"\begin{tabular}{lr} Run & Time \\ Fast & 8.0 \end{tabular}", format="latex").tables[0].rows
    (('Fast', '8.0'),)
    """
    if format not in _FORMATS.values():
        raise TaskError(f"format={format!r} is not known; use 'markdown' or 'latex'")
    if len(source) > MAX_DOCUMENT_BYTES:
        raise ReadError(f"the document is longer than {MAX_DOCUMENT_BYTES:,} characters")
    try:
        return read_markdown(source) if format == "markdown" else read_latex(source)
    except Unreadable as error:
        raise ReadError(str(error)) from error
    except RecursionError as error:
        raise ReadError("the document is nested too deeply") from error


def read_document(path: str | PathLike[str]) -> Document:
    """Read a ``.md`` or ``.tex`` file in UTF-8.

    >>> read_document("paper.pdf")
    Traceback (most recent call last):
    sciverify.data.errors.ReadError: paper.pdf: the name must end in .md, .markdown, .tex or .latex
    """
    path = Path(path)
    if path.suffix.lower() not in _FORMATS:
        raise ReadError(f"{path}: the name must end in .md, .markdown, .tex or .latex")
    source = read_text(path, MAX_DOCUMENT_BYTES)
    try:
        return parse_document(source, format=_FORMATS[path.suffix.lower()])
    except ReadError as error:
        raise ReadError(f"{path}: {error}") from error


def read_claims(path: str | PathLike[str]) -> list[Claim]:
    """Read a JSON list of claims. An empty list is refused, since nothing checked is no pass.

    >>> read_claims("absent.json")
    Traceback (most recent call last):
    sciverify.data.errors.ReadError: absent.json: No such file or directory
    """
    records = parse_json(read_text(Path(path), MAX_DOCUMENT_BYTES), str(path))
    if not isinstance(records, list) or not records:
        raise ReadError(f"{path}: the file must hold a list of one or more claims")
    claims = []
    for number, record in enumerate(records, 1):
        try:
            claims.append(Claim.from_dict(record))
        except TaskError as error:
            raise ReadError(f"{path}, claim {number}: {error}") from error
    return claims
