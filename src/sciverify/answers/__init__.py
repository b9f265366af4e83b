"""Is the final answer of a response the gold answer? Needs the ``answers`` extra.

>>> check("The answer is 0.5 mol/L.", "500 mM").verdict
'equivalent'
"""

from sciverify.answers.checking import check
from sciverify.answers.extraction import extract_answer
from sciverify.answers.judges import EndpointJudge, Judge
from sciverify.answers.quantities import Quantity, read_quantity
from sciverify.answers.verdicts import Result

__all__ = ["EndpointJudge", "Judge", "Quantity", "Result", "check", "extract_answer", "read_quantity"]
