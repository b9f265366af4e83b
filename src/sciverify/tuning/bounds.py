"""From one quantity's noise to its tolerance."""

from __future__ import annotations

import sys
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sciverify.tolerances.rubric import Range
from sciverify.tolerances.tolerance import Tolerance
from sciverify.tuning.noise import Noise

# On the corpus, any factor from about 10 to 350 accepts every unseen correct run and rejects every defect.
HEADROOM = 50
_GROWTH_PER_STAGE = 100
_MAX_STAGES = 4
_LEAST_GAIN = 10
_UNITS_IF_ALL_FLIP = 10
_LARGEST_RTOL = 0.5
_PROPORTIONAL_SPREAD = 4


class Stage(NamedTuple):
    """A tolerance for all frames, or a tighter one for these early `frames`. `noise` is the error that it is set by."""

    tolerance: Tolerance
    noise: float
    frames: Range | None = None


def stages_for(noise: Noise, noise_only: bool) -> list[Stage]:
    """The default rule, widened to `HEADROOM` times the noise. Later stages override earlier ones."""
    if noise_only:
        # The reference is then one more sample of the same noise.
        return [Stage(_widened(noise, max(noise.net, noise.magnitude), 0.0), noise.largest)]
    atol, rtol = _envelope(noise)
    stages = [Stage(_widened(noise, atol, rtol), noise.largest)]
    if not (atol or rtol) or np.isnan(noise.first_frame):
        return stages
    frames, errors, shares = np.array(sorted(noise.peaks)).T
    with np.errstate(all="ignore"):
        levels = np.minimum(errors / atol if atol else np.inf, shares / rtol if rtol else np.inf)
    levels, errors = np.maximum.accumulate(levels), np.maximum.accumulate(errors)
    level = 1.0
    while len(stages) < _MAX_STAGES:
        end = frames[np.argmax(levels > level / _GROWTH_PER_STAGE)]
        last = int(np.searchsorted(frames, end)) - 1
        # The initial state, and frames that do not differ at all, say nothing of how noise grows.
        if last < 0 or frames[last] == noise.first_frame or not levels[last]:
            break
        level = float(levels[last])
        tolerance = _widened(noise, atol * level, rtol * level)
        if largest_bound(noise, tolerance) * _LEAST_GAIN > largest_bound(noise, stages[-1].tolerance):
            break
        stages.append(Stage(tolerance, float(errors[last]), (int(noise.first_frame), int(end) - 1)))
    return stages


def tightened(stage: Stage, factor: float) -> Stage:
    """The stage with its bound multiplied by `factor`, except for the one unit that storage rounds away."""
    old = stage.tolerance
    terms = {name: _rounded(getattr(old, name) * factor) for name in ("rtol", "atol", "stol")}
    rounding = max(min(old.rounding, 1.0), _rounded(old.rounding * factor))
    return stage._replace(tolerance=replace(old, rounding=rounding, **terms))  # type: ignore[arg-type]


def _envelope(noise: Noise) -> tuple[float, float]:
    """The `atol` and `rtol` that cover every error seen, and are tightest for the typical cell.

    Values that cross or touch zero inherit the error of their large neighbours, so they get an `atol`, unless the
    errors are plainly in proportion to the values. Even then they keep room for the largest error seen.
    """
    if not noise.net or noise.zeros_differ:
        return noise.net, 0.0
    if noise.scale:
        share = max(share for _, _, share in noise.peaks)
        even = share <= _PROPORTIONAL_SPREAD * min(noise.net / noise.magnitude, noise.small_share)
        return (noise.net / HEADROOM, share) if even and share * HEADROOM < _LARGEST_RTOL else (noise.net, 0.0)
    sizes = np.ldexp(0.75, np.array(list(noise.octaves)))
    counts, errors, shares = np.array(list(noise.octaves.values())).T
    rtols = np.append(0.0, shares[shares * HEADROOM < _LARGEST_RTOL])[:, None]
    with np.errstate(all="ignore"):
        atols = np.where(shares > rtols, errors * (1 - rtols / shares), 0.0).max(axis=1, keepdims=True)
    costs = (np.log2(np.maximum(atols + rtols * sizes, sys.float_info.min)) * counts).sum(axis=1) / counts.sum()
    lines = zip(costs.tolist(), atols[:, 0].tolist(), rtols[:, 0].tolist(), strict=True)
    # A second term, or giving up the hold on small values, must at least halve the typical bound.
    return min((cost + bool(atol) + bool(atol and rtol), atol, rtol) for cost, atol, rtol in lines)[1:]


def _widened(noise: Noise, atol: float, rtol: float) -> Tolerance:
    """Never below the default: two runs can agree far more closely than a third will."""
    default = noise.default
    atol, rtol = HEADROOM * atol, HEADROOM * rtol
    smallest = np.ldexp(0.5, min(noise.octaves)) if noise.octaves else 0.0
    spare = default.rtol - rtol
    if atol <= default.stol * noise.scale + spare * (smallest if spare > 0 else noise.magnitude):
        atol = rtol = 0.0
    # Noise below one stored unit shows only in how often the last digit flips.
    units = 1 + int(_UNITS_IF_ALL_FLIP * noise.flip_share)
    return replace(
        default,
        atol=_rounded(atol + units * noise.coarse.atol),
        rtol=max(default.rtol, _rounded(rtol + units * noise.coarse.rtol)),
        rounding=default.rounding * (1 if noise.coarse.rtol else units),
    )


def largest_bound(noise: Noise, tolerance: Tolerance) -> float:
    return tolerance.atol + tolerance.rtol * noise.magnitude + tolerance.stol * noise.scale


def _rounded(value: float) -> float:
    return float(f"{min(value, 1e308):.1e}")
