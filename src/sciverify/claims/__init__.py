"""Do the numbers in a document's prose agree with its tables? Needs the ``answers`` extra.

>>> paper = parse_document("Model | Accuracy (%)\\n-|-\\nOurs | 91.7", format="markdown")
>>> check_claim(paper, Claim("0.92", (Cell("Table 1", "Ours", "Accuracy"),))).verdict
'consistent'
"""

from sciverify.claims.checking import ClaimResult, check_claim
from sciverify.claims.documents import parse_document, read_claims, read_document
from sciverify.claims.rewards import AuditScore, composite, coverage, score_findings, shaping
from sciverify.claims.statements import Claim
from sciverify.claims.tables import Cell, Document, Table

__all__ = [
    "AuditScore",
    "Cell",
    "Claim",
    "ClaimResult",
    "Document",
    "Table",
    "check_claim",
    "composite",
    "coverage",
    "parse_document",
    "read_claims",
    "read_document",
    "score_findings",
    "shaping",
]
