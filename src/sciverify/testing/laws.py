"""Laws that every pointwise comparator, and every way to combine scores, must obey."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from sciverify.api.comparing import compare
from sciverify.data.extras import needing
from sciverify.testing.oracle import cells_over
from sciverify.testing.strategies import Pair, fields, near_pairs, pairs_at_bound, tolerances
from sciverify.tolerances.rubric import Rubric
from sciverify.tolerances.tolerance import TERMS, Tolerance

with needing("testing"):
    from hypothesis import HealthCheck, given, seed, settings
    from hypothesis import strategies as st

Comparator = Callable[[np.ndarray, np.ndarray, Tolerance], bool]
"""`comparator(candidate, reference, tolerance)` says whether the candidate passes."""

Law = Callable[[Any, st.DataObject], None]


def pointwise(candidate: np.ndarray, reference: np.ndarray, tolerance: Tolerance) -> bool:
    """sciverify's own comparator, in the form that the laws take."""
    return compare(candidate, reference, rubric=Rubric(tolerance)).passed


def equals_itself(comparator: Comparator, data: st.DataObject) -> None:
    values = data.draw(fields())
    assert comparator(values.copy(), values, data.draw(tolerances()))


def looser_never_fails_more(comparator: Comparator, data: st.DataObject) -> None:
    candidate, reference, tolerance = data.draw(near_pairs() | pairs_at_bound(inside=True))
    term = data.draw(st.sampled_from(TERMS))
    raised: dict[str, Any] = {term: data.draw(st.floats(getattr(tolerance, term), allow_infinity=False))}
    looser = replace(tolerance, **raised)
    assert comparator(candidate, reference, looser) or not comparator(candidate, reference, tolerance)


def one_cell_past_its_bound_fails(comparator: Comparator, data: st.DataObject) -> None:
    assert not comparator(*data.draw(pairs_at_bound(inside=False)))


def a_cell_on_its_bound_passes(comparator: Comparator, data: st.DataObject) -> None:
    assert comparator(*data.draw(pairs_at_bound(inside=True)))


def agrees_with_the_oracle(comparator: Comparator, data: st.DataObject) -> None:
    pair = data.draw(near_pairs())
    assert comparator(*pair) == (not cells_over(*pair))


def storage_changes_nothing(comparator: Comparator, data: st.DataObject) -> None:
    pair = data.draw(near_pairs() | st.booleans().flatmap(lambda inside: pairs_at_bound(inside=inside)))
    restored = [data.draw(st.sampled_from(_RESTORINGS))(values) for values in pair[:2]]
    assert comparator(restored[0], restored[1], pair.tolerance) == comparator(*pair)


_RESTORINGS: tuple[Callable[[np.ndarray], np.ndarray], ...] = (
    np.asfortranarray,
    lambda values: values.astype(values.dtype.newbyteorder()),
    lambda values: np.repeat(values, 2, axis=-1)[..., ::2],
    lambda values: values[::-1].copy()[::-1],
)


def a_power_of_two_keeps_a_relative_verdict(comparator: Comparator, data: st.DataObject) -> None:
    # Far from overflow and underflow, such a scaling is exact.
    sizes = st.just(0.0) | st.floats(1e-30, 1e30) | st.floats(-1e30, -1e-30)
    reference = np.array(data.draw(st.lists(sizes, min_size=1, max_size=8)))
    tolerance = data.draw(tolerances(relative_only=True))
    candidate = reference + data.draw(st.floats(0.5, 1.5)) * (
        tolerance.rtol * reference + tolerance.stol * reference[0]
    )
    factor = 2.0 ** data.draw(st.integers(-500, 500))
    assert comparator(candidate * factor, reference * factor, tolerance) == comparator(
        *Pair(candidate, reference, tolerance)
    )


def another_shape_fails(comparator: Comparator, data: st.DataObject) -> None:
    reference = np.ones(data.draw(st.sampled_from([(1,), (6,), (2, 3)])))
    shape = data.draw(st.sampled_from([(), (0,), (5,), (3, 2), (1, 6)]))
    assert not comparator(np.ones(shape), reference, data.draw(tolerances()))


COMPARATOR_LAWS: tuple[Law, ...] = (
    equals_itself,
    looser_never_fails_more,
    one_cell_past_its_bound_fails,
    a_cell_on_its_bound_passes,
    agrees_with_the_oracle,
    storage_changes_nothing,
    a_power_of_two_keeps_a_relative_verdict,
    another_shape_fails,
)


def check_comparator(
    comparator: Comparator, *, laws: Sequence[Law] = COMPARATOR_LAWS, examples: int = 100, random_seed: int = 0
) -> None:
    """Raise AssertionError, with the law's name and the smallest example found, if the comparator breaks a law.

    Example:
        >>> check_comparator(pointwise, examples=5)
    """
    check_laws(comparator, laws, examples, random_seed)


def check_rewards(reward: Callable[[list[float], float], float], *, examples: int = 100, random_seed: int = 0) -> None:
    """Check that `reward(case_scores, floor)` stays in [0, 1], and never falls as a case's score rises.

    Example:
        >>> check_rewards(lambda scores, floor: min(scores), examples=5)
    """
    check_laws(reward, [rewards_are_bounded_and_monotonic], examples, random_seed)


def rewards_are_bounded_and_monotonic(reward: Callable[[list[float], float], float], data: st.DataObject) -> None:
    scores = data.draw(st.lists(st.floats(0, 1) | st.just(1.0), min_size=1, max_size=30))
    floor, case = data.draw(st.floats(0, 1, exclude_max=True)), data.draw(st.integers(0, len(scores) - 1))
    better = [*scores[:case], data.draw(st.floats(scores[case], 1)), *scores[case + 1 :]]
    assert 0 <= reward(scores, floor) <= reward(better, floor) <= 1


def check_laws(subject: Any, laws: Sequence[Law], examples: int, random_seed: int) -> None:
    options = settings(
        max_examples=examples,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
        report_multiple_bugs=False,
    )
    for law in laws:

        def holds(data: st.DataObject) -> None:
            law(subject, data)  # noqa: B023

        try:
            seed(random_seed)(options(given(st.data())(holds)))()
        except AssertionError as error:
            example = "\n".join(getattr(error, "__notes__", ()))
            raise AssertionError(f"the law {law.__name__} does not hold\n{example}") from error
