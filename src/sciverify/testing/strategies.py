"""Hypothesis strategies for values, tolerances, and pairs at the edge of a bound."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from sciverify.data.extras import needing
from sciverify.testing.oracle import cells_over
from sciverify.tolerances.tolerance import DEFAULT, Tolerance

with needing("testing"):
    from hypothesis import assume
    from hypothesis import strategies as st
    from hypothesis.extra import numpy as np_st

FLOAT_TYPES = ("<f8", ">f8", "<f4", ">f4")
INTEGER_TYPES = ("u1", "<i4", ">i4", "<i8", "<u8")


class Pair(NamedTuple):
    """Two arrays of one shape and type, and a tolerance."""

    candidate: np.ndarray
    reference: np.ndarray
    tolerance: Tolerance


def awkward_floats(*, width: int = 64, finite: bool = False) -> st.SearchStrategy[float]:
    """Any float, but often a signed zero, a subnormal, an extreme, a neighbour of a power of two, NaN or infinity."""
    stored = np.finfo(f"f{width // 8}")
    edges: list = [
        0.0,
        stored.smallest_subnormal,
        stored.smallest_normal,
        stored.max,
        1 - stored.epsneg,
        1,
        1 + stored.eps,
    ]
    edges += [2.0 ** (stored.nmant + 1), *([] if finite else [np.inf, np.nan])]
    anything = st.floats(width=width, allow_nan=not finite, allow_infinity=not finite)  # type: ignore[arg-type]
    ordinary = st.floats(-100, 100, width=width)  # type: ignore[arg-type]
    return st.sampled_from([sign * float(edge) for edge in edges for sign in (1, -1)]) | ordinary | anything


@st.composite
def fields(
    draw: st.DrawFn,
    *,
    dtypes: tuple[str, ...] = FLOAT_TYPES + INTEGER_TYPES,
    shapes: st.SearchStrategy[tuple[int, ...]] | None = None,
    finite: bool = False,
) -> np.ndarray:
    """Non-empty arrays of awkward values."""
    dtype = np.dtype(draw(st.sampled_from(dtypes)))
    elements = awkward_floats(width=8 * dtype.itemsize, finite=finite) if dtype.kind == "f" else None
    shape = draw(np_st.array_shapes(max_dims=3, max_side=4) if shapes is None else shapes)
    return draw(np_st.arrays(dtype, shape, elements=elements))


@st.composite
def runs(draw: st.DrawFn, *, dtype: str = "f8", max_frames: int = 3) -> list[np.ndarray]:
    """One finite quantity over some frames, on a 3-D grid that can be cut into blocks in several ways."""
    shape = draw(st.tuples(st.sampled_from([1, 4]), st.sampled_from([4, 8]), st.sampled_from([4, 8, 12])))
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    frames = []
    for _ in range(draw(st.integers(1, max_frames))):
        # Distinct values show any cell that is put in the wrong place.
        values = (random.standard_normal(shape) * 10.0 ** draw(st.integers(-12, 12))).astype(dtype)
        values.flat[draw(st.integers(0, values.size - 1))] = draw(awkward_floats(width=32, finite=True))
        frames.append(values)
    return frames


def tolerances(*, relative_only: bool = False) -> st.SearchStrategy[Tolerance]:
    """Pointwise tolerances from exact to absurdly loose, and the default rule."""
    share = st.just(0.0) | st.sampled_from([1e-16, 1e-12, 1e-7, 0.5]) | st.floats(1e-18, 4)
    scales = st.sampled_from(["series", "auto"])
    if relative_only:
        return st.builds(Tolerance, rtol=share, stol=share, scale=scales)
    counts, sizes = st.sampled_from([0, 0, 1, 4]), st.just(0.0) | awkward_floats(finite=True).map(abs)
    anything = st.builds(Tolerance, rtol=share, atol=sizes, stol=share, ulps=counts, rounding=counts, scale=scales)
    return st.just(DEFAULT) | st.builds(Tolerance, rtol=share, atol=sizes) | anything


@st.composite
def near_pairs(draw: st.DrawFn) -> Pair:
    """A candidate whose cells are each equal to the reference's, a few steps from it, or unrelated."""
    reference = draw(fields())
    unrelated = draw(fields(dtypes=(reference.dtype.str,), shapes=st.just(reference.shape)))
    steps = draw(np_st.arrays(np.int8, reference.shape, elements=st.integers(-6, 6)))
    with np.errstate(all="ignore"):
        step = np.spacing(reference) * draw(st.sampled_from([1, 1e4, 1e9])) if reference.dtype.kind == "f" else 1
        near = reference + (steps * step).astype(reference.dtype)
    return Pair(np.where(steps == 6, unrelated, near).astype(reference.dtype), reference, draw(tolerances()))


@st.composite
def pairs_at_bound(draw: st.DrawFn, *, inside: bool) -> Pair:
    """A candidate that differs in one cell: by the last float within the bound, or by the first beyond it."""
    reference, tolerance = draw(fields(dtypes=FLOAT_TYPES, finite=True)), draw(tolerances())
    cell, direction = draw(st.integers(0, reference.size - 1)), draw(st.sampled_from([-1, 1]))
    width = reference.dtype.itemsize
    # The scale depends on the extremes alone, so three values stand for the whole reference.
    extremes = np.array([reference.flat[cell], reference.min(), reference.max()], reference.dtype)

    def value(rank: int) -> np.generic:
        return np.array(abs(rank), f"i{width}").view(f"f{width}")[()] * (-1 if rank < 0 else 1)

    def rank_of(number: float) -> int:
        return int(np.array(abs(number), f"f{width}").view(f"i{width}")) * (-1 if number < 0 else 1)

    passing, failing = rank_of(reference.flat[cell]), rank_of(direction * np.inf)
    while abs(failing - passing) > 1:
        middle = (passing + failing) // 2
        if cells_over(np.array([value(middle), *extremes[1:]]), extremes, tolerance):
            failing = middle
        else:
            passing = middle
    assume(inside or np.isfinite(value(failing)))
    candidate = reference.copy()
    candidate.flat[cell] = value(passing if inside else failing)
    return Pair(candidate, reference, tolerance)
