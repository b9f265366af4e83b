"""The exact rates of bits, and of pairs of bits, under a detector error model."""

from __future__ import annotations

from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from sciverify.comparators.checks.bit_pairs import PARTNERS, with_neighbours
from sciverify.readers.stim.models import Model


class Rates(NamedTuple):
    bits: np.ndarray
    pairs: np.ndarray
    both: np.ndarray


def model_rates(model: Model, width: int) -> Rates:
    """The rates of the first `width` bits, and of the pairs among them that share the likeliest errors.

    Errors are independent, so an odd number of some of them occurs with the chance (1 - product of (1 - 2p)) / 2.

    Example:
        >>> rates = model_rates(Model(2, 0, {(0,): 0.5, (0, 1): 0.25}), 2)
        >>> rates.bits.round(12).tolist(), rates.both.round(12).tolist()
        ([0.5, 0.25], [0.125])
    """
    chances = np.fromiter(model.errors.values(), float, len(model.errors))
    targets = np.fromiter(chain.from_iterable(model.errors), np.int64)
    starts = np.cumsum([0, *map(len, model.errors)])
    flips = csr_array((np.ones(len(targets)), targets, starts), (len(chances), model.detectors + model.observables))
    flips = flips[:, :width]
    # Each factor is held as minus its logarithm, and as whether it is negative; both add up.
    sizes = -np.log1p(-2 * np.minimum(chances, 1 - chances).clip(max=0.5 - 1e-16))
    shared = [csr_array(flips.T @ flips.multiply(term[:, None])) for term in (sizes, (chances > 0.5) * 1.0)]
    first, second = pairs = with_neighbours([_strongest(shared[0])], width)
    own = np.array([matrix.diagonal() for matrix in shared])
    if not len(first):
        return Rates(_odd(own), pairs, np.empty(0))
    common = np.array([matrix[first, second] for matrix in shared])
    together, one, other = _odd(common), _odd(own[:, first] - common), _odd(own[:, second] - common)
    return Rates(_odd(own), pairs, together * (1 - one) * (1 - other) + (1 - together) * one * other)


def _odd(product: np.ndarray) -> np.ndarray:
    chance = -np.expm1(-product[0].clip(min=0)) / 2
    return np.where(product[1] % 2, 1 - chance, chance)


def _strongest(shared: csr_array) -> np.ndarray:
    entries = shared.tocoo()
    rows, columns, sizes = (one[entries.row != entries.col] for one in (entries.row, entries.col, entries.data))
    order = np.lexsort((-sizes, rows))
    rows, columns = rows[order], columns[order]
    return np.array([rows, columns])[:, np.arange(len(rows)) - np.searchsorted(rows, rows) < 2 * PARTNERS]
