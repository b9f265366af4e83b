"""Whether two sets of shots come from one distribution."""

from __future__ import annotations

import os
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from sciverify.comparators.checks.bit_counts import Placed, Tally, tally
from sciverify.comparators.checks.bit_pairs import Pairs, choose_pairs
from sciverify.comparators.checks.bit_parities import Parity, choose_parities, circuit_parities
from sciverify.comparators.checks.exact import Counts, mean_test, rates_test
from sciverify.comparators.checks.quantity import Part, Quantity, Verdict, verdict_of
from sciverify.comparators.checks.shot_copies import OWN_SEED, Earlier
from sciverify.comparators.checks.values import finite, lengthened
from sciverify.comparators.matching import Mismatch
from sciverify.data.field import Field
from sciverify.data.findings import Finding, Outcome
from sciverify.data.run import explain
from sciverify.data.statistics import Statistic

if TYPE_CHECKING:
    from sciverify.comparators.checks.model_rates import Rates

_MOST_SHOTS = 10  # times the number that is needed
_NAMED_BITS = 8
_MOST_HASHES = 4_000_000
_PLACED_SHOTS, _PLACED_BYTES = 1 << 14, 1 << 20
_MODEL_MISFIT = 1e-9  # how rarely a reference that does come from the model is refused


def shots(quantity: Quantity) -> Iterator[Finding]:
    quantity.need_whole_fields()
    return quantity.frame_by_frame(partial(_judge, quantity))


class ShotTests:
    """The tests against one reference, whose shots are counted once.

    Args:
        terms: The shot's `width`, and the numbers of its `measurements`, `detectors` and `observables` if known.
        model: Exact rates, which take the reference's place for bits and pairs.
        known: Parities to test besides those that the shots reveal.
    """

    def __init__(
        self, reference: Field, terms: Mapping[str, Any], model: Rates | None = None, known: Iterable[Parity] = ()
    ) -> None:
        self.reference, self.terms, self.width, self.model = reference, terms, terms["width"], model
        self.pairs = choose_pairs(reference, self.width) if model is None else Pairs(model.pairs)
        self.parities = choose_parities(reference, self.width, known)
        self.hashed = min(_MOST_HASHES / reference.shape[0], 1.0)
        self.ours = self.count(reference, reference.shape[0])

    def count(self, field: Field, shots: int) -> Tally:
        return tally(field, shots, self.width, self.pairs.bits, self.hashed, self.parities.layers)

    def run(self, theirs: Tally, alpha: float) -> list[Statistic]:
        """The shares of `alpha` are fixed before any shot is seen, so those of parities and copies may go unused."""
        return [
            *self.rates(theirs, alpha / 4),
            mean_test("the number of ones in a shot", theirs.weights, self.ours.weights, alpha / 8),
            self._tails(theirs, alpha / 8),
            self._repeats(theirs, alpha / 16),
            *self._parities(theirs, alpha / 8),
        ]

    def rates(self, theirs: Tally, alpha: float) -> list[Statistic]:
        ours, model, (pairs, spent, seen) = self.ours, self.model, self.pairs
        bits = Counts(ours.bits, ours.shots) if model is None else model.bits
        both = Counts(ours.pairs - seen, ours.shots - spent) if model is None else model.both
        tests = [rates_test("bits", self._name, Counts(theirs.bits, theirs.shots), bits, alpha)]
        if pairs.size:
            tests.append(rates_test("pairs", self._pair_name, Counts(theirs.pairs, theirs.shots), both, alpha))
        return tests

    def copies(self, field: Field, theirs: Tally, memory: dict[Hashable, Any], alpha: float) -> list[Statistic]:
        """The rest of `alpha`, after `run`. Where few shots are distinct, only their rows give a copy away."""
        rows = min(theirs.shots, self.ours.shots, _PLACED_SHOTS, max(_PLACED_BYTES // field.shape[1], 1))
        their_rows, our_rows = Placed.of(field, rows), Placed.of(self.reference, rows)
        # When shots are grouped, the rows of independent samples agree too.
        placed = their_rows.hashes[: 0 if their_rows.grouped else None], our_rows.hashes
        samples = {
            "shots seen in an earlier sample": [Counts(side.hashes, side.shots) for side in (theirs, self.ours)],
            "shots seen in the same row of an earlier sample": [Counts(hashes, rows) for hashes in placed],
        }
        return [
            statistic
            for name, sides in samples.items()
            for statistic in memory.setdefault((name, self.width), Earlier()).test(name, *sides, alpha / 32)
        ]

    def pass_empty_shots(self, shots: int, alpha: float) -> bool:
        """Whether so few shots, or so few ones, cannot tell the reference from a sampler that does nothing."""
        ours = self.ours
        weights = np.bincount([0], minlength=self.width + 1) * shots
        if not ours.bits.any() or not mean_test("", weights, ours.weights, alpha / 8).passed:
            return False
        empty = Tally(shots, ours.bits * 0, ours.pairs * 0, weights, ours.hashes[:0], ours.parities * 0)
        return all(test.passed for test in self.run(empty, alpha))

    def _tails(self, theirs: Tally, alpha: float) -> Statistic:
        limits = np.flatnonzero(theirs.weights + self.ours.weights)[1:]
        limits = limits if len(limits) else np.array([1])
        sides = (Counts(side.weights[::-1].cumsum()[::-1][limits], side.shots) for side in (theirs, self.ours))
        return rates_test("heavy shots", lambda event: f"shots with {limits[event]} or more ones", *sides, alpha)  # type: ignore[call-arg, arg-type]

    def _repeats(self, theirs: Tally, alpha: float) -> Statistic:
        """A shot that occurs once in both samples together is as likely to be any one shot as any other."""
        one = np.uint64(1)
        tagged = np.concatenate([theirs.hashes | one, self.ours.hashes & ~one])
        tagged.sort()
        differs = np.concatenate([[True], (tagged[1:] ^ tagged[:-1]) > one, [True]])[: len(tagged) + 1]
        singles = tagged[differs[1:] & differs[:-1]]
        own = np.count_nonzero(singles & one)
        sides = Counts(np.array([own]), theirs.shots), Counts(np.array([len(singles) - own]), self.ours.shots)
        return rates_test("repeats", lambda _: "shots that are never repeated", *sides, alpha)

    def _parities(self, theirs: Tally, alpha: float) -> Iterator[Statistic]:
        bits, _, spent, seen = self.parities
        if bits:
            ours = Counts(self.ours.parities - seen, self.ours.shots - spent)
            yield rates_test("parities", self._parity_name, Counts(theirs.parities, theirs.shots), ours, alpha)

    def _parity_name(self, parity: int) -> str:
        bits = self.parities.bits[parity]
        more = f" ^ {len(bits) - _NAMED_BITS} more" if len(bits) > _NAMED_BITS else ""
        return " ^ ".join(map(self._name, bits[:_NAMED_BITS])) + more

    def _name(self, bit: int) -> str:
        for letter, part in (("M", "measurements"), ("D", "detectors"), ("L", "observables")):
            if bit < self.terms.get(part, 0):
                return f"{letter}{bit}"
            bit -= self.terms.get(part, 0)
        return f"bit {bit}"

    def _pair_name(self, pair: int) -> str:
        return " & ".join(map(self._name, self.pairs.bits[:, pair].tolist()))


def _judge(quantity: Quantity, part: Part) -> Verdict:
    packed, field = "width" in quantity.series.terms, part.field
    if len(field.shape) != 2 or not field.size:
        raise quantity.error("the reference must hold shots: one row of bits for each, and at least one row")
    terms = quantity.series.terms if packed else {"width": field.shape[1]}
    needed, alpha = quantity.options.get("shots", field.shape[0]), quantity.alpha / len(quantity.parts)
    known = _detectors(quantity, part, terms["width"]) if terms.get("measurements") == terms["width"] else []
    with quantity.blaming_task():
        tests = ShotTests(field if packed else _packed(field), terms, _model(quantity, terms["width"]), known)
    if tests.model is not None and (misfit := verdict_of(tests.rates(tests.ours, _MODEL_MISFIT / 2), 0).message):
        raise quantity.error(f"the reference's own shots do not fit the model: {misfit}")
    too_few = f"{needed:,} shots are too few to tell the reference's from empty ones"
    blind = tests.pass_empty_shots(needed, alpha)
    if tests.ours.bits.any():
        quantity.weakness = too_few if blind else ""

    theirs = quantity.partner(part)
    if not packed or "width" not in quantity.case.candidate.partners[quantity.series.name].terms:
        like = replace(field, shape=(max(needed, field.shape[0]), tests.width), axes=())
        theirs = _packed(lengthened(theirs, like))
    if theirs.shape[0] < needed:
        raise Mismatch(Outcome.MISSING, f"it has {theirs.shape[0]:,} shots, and {needed:,} are needed")
    used = min(theirs.shape[0], _MOST_SHOTS * max(needed, field.shape[0]))
    if used < theirs.shape[0]:
        quantity.case.notes[f"{quantity.label}: only the candidate's first {used:,} shots were read"] = None
    counted = tests.count(theirs, used)
    if blind and _all_alike(counted) and not np.array_equal(counted.bits / used, tests.ours.bits / tests.ours.shots):
        raise Mismatch(Outcome.OUT_OF_BOUND, f"all its shots are alike, and {too_few}")
    copies = tests.copies(theirs, counted, quantity.case.memory, alpha)
    verdict = verdict_of(tests.run(counted, alpha) + copies, used * tests.width)
    return verdict if all(one.passed for one in copies) else verdict._replace(message=f"{verdict.message}; {OWN_SEED}")


def _all_alike(counted: Tally) -> bool:
    return bool(np.isin(counted.bits, (0, counted.shots)).all())


def _packed(bits: Field) -> Field:
    """A plain array with a column for each bit."""
    values, absent = finite(bits)
    if absent is not None or not ((values == 0) | (values == 1)).all():
        raise Mismatch(Outcome.OUT_OF_BOUND, "it holds values other than 0 and 1")
    return Field.of(np.packbits((values == 1).reshape(bits.shape), axis=1, bitorder="little"))


def _detectors(quantity: Quantity, part: Part, width: int) -> list[Parity]:
    """Those of the circuits beside the reference's measurements. Noise keeps the shots from revealing them."""
    path, found = quantity.case.reference.paths.get(part.place.files[0]), []
    if path is None:
        return []
    folder, stem = os.path.dirname(path) or ".", os.path.splitext(os.path.basename(path))[0]
    try:
        circuits = [name for name in os.listdir(folder) if name.lower().endswith(".stim") and name[0] != "."]
        for name in [name for name in circuits if os.path.splitext(name)[0] == stem] or circuits:
            found += circuit_parities(os.path.join(folder, name), width)
    except (ValueError, OSError) as error:
        quantity.case.notes[f"{quantity.label}: the detectors of its circuit are not tested: {explain(error)}"] = None
    return found


def _model(quantity: Quantity, width: int) -> Rates | None:
    if "model" not in quantity.options:
        return None
    from sciverify.comparators.checks.model_rates import model_rates
    from sciverify.readers.stim.models import parse

    path = quantity.options["model"]
    try:
        model = parse(path)
    except (ValueError, OSError) as error:
        raise quantity.error(f"the model {path} cannot be read: {explain(error)}") from error
    if width not in (model.detectors, model.detectors + model.observables):
        raise quantity.error(f"its shots have {width} bits, but the model has {model.detectors} + {model.observables}")
    return model_rates(model, width)
