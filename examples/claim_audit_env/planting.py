"""Plant seeded mismatches in a document whose claims all hold."""

import random
import re
from dataclasses import replace

from sciverify.claims import Claim, Document, check_claim
from sciverify.data.errors import TaskError


def _altered(claim: Claim, document: Document, generator: random.Random) -> Claim:
    """The claim with one digit changed, so that the number keeps its form but no longer holds."""
    digits = [found.start() for found in re.finditer(r"\d", claim.claimed)]
    numbers = [claim.claimed[:at] + new + claim.claimed[at + 1 :] for at in digits for new in "123456789"]
    for number in generator.sample(numbers, len(numbers)):
        wrong = replace(claim, claimed=number, claim_text=claim.claim_text.replace(claim.claimed, number))
        if check_claim(document, wrong).verdict == "mismatch":
            return wrong
    raise TaskError(f"no change of one digit makes {claim.claim_text!r} a mismatch")


def plant(document: Document, claims: list[Claim], seed: int | None, most: int) -> tuple[Document, list[Claim]]:
    """The document with up to ``most`` wrong numbers in its prose, and the claims that are now false."""
    for claim in claims:
        if sum(prose.count(claim.claim_text) for prose in document.sections.values()) != 1:
            raise TaskError(f"{claim.claim_text!r} must occur once in the document's prose")
        if not (result := check_claim(document, claim)):
            raise TaskError(f"{claim.claim_text!r} does not hold before planting: {result.reason}")
    generator = random.Random(seed)
    sections, truths = document.sections, []
    for claim in generator.sample(claims, generator.randint(0, min(most, len(claims)))):
        truths.append(_altered(claim, document, generator))
        sections = {title: prose.replace(claim.claim_text, truths[-1].claim_text) for title, prose in sections.items()}
    return replace(document, sections=sections), truths
