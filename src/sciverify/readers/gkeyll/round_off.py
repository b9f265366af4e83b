"""The sizes from which Gkeyll's quantities inherit round-off, so that one that is only noise can pass."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence

import numpy as np

from sciverify.data.field import Field
from sciverify.data.sources import WINDOW

# Correct runs of the corpus differ by up to 5e-14 of the thermal momentum.
_NOISE = 1e-12
# The default bound is 1e-9 of a hint.
_SHARE = _NOISE / 1e-9
# Less energy than this for each particle is in joules, and so is no squared speed.
_LEAST_SQUARED_SPEED = 1e-12
_DRIFTS = re.compile(r"(Maxwellian|LTE)Moments$").search
_MOMENTS = re.compile(r"(imom|integrated_moms|(Three|Four|Five|Hamiltonian)Moments|M0M1M2\w*)$").search
_GYROKINETIC = re.compile(r"(integrated_moms|BiMaxwellianMoments|FourMoments|M2perp)$").search
# How many kinetic energies follow the three momenta in the `imom` of a fluid and of a PKPM species.
_KINETIC_ENERGIES = {6: 1, 9: 3}


def are_moments(name: str) -> bool:
    return bool(_DRIFTS(name) or _MOMENTS(name))


def largest(whole: Field, count: int) -> list[float]:
    """The greatest finite size in each of `count` equal runs of a cell's components."""
    components = whole.shape[-1]
    step, sizes = max(WINDOW // components, 1) * components, np.zeros(components)
    with whole.source.open() as read:
        for start in range(0, whole.size, step):
            values = np.abs(
                read(start, min(start + step, whole.size)).reshape(-1, components).T, dtype=float, order="C"
            )
            sizes = np.maximum(sizes, values.max(axis=1, initial=0.0, where=np.isfinite(values)))
    return list(sizes.reshape(count, -1).max(axis=1).tolist())


def moment_hints(name: str, sizes: Sequence[float]) -> list[float]:
    """For a density, then flows or momenta, then energies. A flow inherits from the thermal speed."""
    count, hints = len(sizes), [0.0] * len(sizes)
    kinetic = _KINETIC_ENERGIES.get(count, 0) if name.endswith("imom") else 0
    if kinetic:
        energies = 4
    elif count == 4 and _GYROKINETIC(name):  # one flow, then a parallel and a perpendicular energy
        energies = 2
    elif 3 <= count <= 5:
        energies = count - 1
    else:
        return hints
    density, energy = 1.0 if _DRIFTS(name) else sizes[0], max(sizes[energies:])
    if energy >= _LEAST_SQUARED_SPEED * density:
        hints[1:energies] = [_SHARE * math.sqrt(density) * math.sqrt(energy)] * (energies - 1)
    hints[energies : energies + kinetic] = [_SHARE * energy] * kinetic
    return hints


def field_hints(sizes: Sequence[float]) -> dict[str, float]:
    """E and B may be in different units, so one inherits from the other only if it is no more than its noise."""
    both = max(sizes[:6])
    hints = {name: _SHARE * both for name, own in (("E", sizes[:3]), ("B", sizes[3:6])) if 0 < max(own) < _NOISE * both}
    return hints | {"potentials": both}


def energy_hints(sizes: Sequence[float]) -> list[float]:
    """For the squares of E's and B's components: what the fields' own bounds allow."""
    hints = []
    for vector in (sizes[:3], sizes[3:]):
        parent = max(sizes) if max(vector) < _NOISE**2 * max(sizes) else max(vector)
        hints += [max(math.sqrt(own) * math.sqrt(max(vector)), _SHARE * _NOISE * parent) for own in vector]
    return hints
