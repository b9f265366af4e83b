import numpy as np
import pytest

import sciverify as sv
from sciverify.readers.gkeyll.writer import append_chunk, write_field

DG = {"time": 0.5, "frame": 1, "polyOrder": 1, "basisType": "serendipity"}


@pytest.fixture
def passes(tmp_path_factory):
    """A name with a frame number is a DG file on one axis; any other is a dynvector."""

    def write(name, row):
        path, values = tmp_path_factory.mktemp("run") / f"{name}.gkyl", np.tile(np.array(row, float), (3, 1))
        if name.endswith("_0"):
            write_field(path, np.stack([values, -values / 100], -1).reshape(3, -1), meta=DG)
        else:
            append_chunk(path, [0, 1, 2], values)
        return path

    return lambda name, theirs, ours: sv.compare(write(name, theirs), write(name, ours)).passed


@pytest.mark.parametrize(
    ("name", "row"),
    [
        ("gk-elc_integrated_moms", [1e19, -1e21, 1e31, 2e31]),
        ("gk-elc_integrated_moms", [1e19, -1e-7, 1e3]),
        ("sim-elc-imom", [1e19, 1e22, -1e22, 1e31]),
        ("sim-ion-imom", [1e-8, 1e-4, -1e-4, 1e-5, 1, 1e3]),
        ("sim-field-energy", [1e8, 1e7, 1e6, 1e-9, 1e-10, 1e-11]),
        ("sim-anything", [1e19, -1e-5, 3]),
        ("gk-ion_MaxwellianMoments_0", [1e19, 1e4, 4e9]),
        ("gk-ion_BiMaxwellianMoments_0", [1e19, 1e4, 4e9, 5e9]),
        ("gk-ion_prim_moms_0", [1e4, 4e13]),
        ("sim-field_0", [1e4, 1e3, -1e3, 1e-6, -1e-6, 1e-6]),
    ],
)
def test_every_quantity_counts_in_si_units(passes, name, row):
    assert passes(name, np.multiply(row, 1 + 1e-14), row)
    for wrong in np.eye(len(row)):
        assert not passes(name, row * (1 + 1e-6 * wrong), row), wrong


@pytest.mark.parametrize(
    ("name", "row", "place"),
    [
        ("gk-elc_integrated_moms", [1e19, 1e9, 1e31, 2e31], 1),
        ("sim-elc-imom", [13, 1e-15, 13], 1),
        ("sim-euler-imom", [2, 0, 0, 0, 1e-32, 5], 4),
        ("sim-field-energy", [1, 1e-32, 0, 0, 0, 0], 1),
        ("sim-field-energy", [1, 0, 0, 0, 0, 1e-32], 5),
        ("gk-ion_MaxwellianMoments_0", [1e19, 1e-11, 4e9], 1),
        ("sim-field_0", [1, 0, 0, 0, 0, 1e-16, 0, 0], 5),
    ],
)
def test_round_off_may_change_but_not_grow_into_a_signal(passes, name, row, place):
    here = np.arange(len(row)) == place
    assert passes(name, np.where(here, 3, 1) * row, row)
    assert not passes(name, np.where(here, 1e22 if row[place] < 1e-30 else 1e6, 1) * row, row)


@pytest.mark.parametrize("row", [[1], [1, 2], [1, 2, 3, 4]])
def test_a_dynvector_needs_the_references_columns(passes, row):
    assert not passes("sim-elc-imom", row, [1, 2, 3])


@pytest.mark.parametrize(
    ("basis", "order", "axes", "size"),
    [("serendipity", 2, 2, 8), ("serendipity", 2, 3, 20), ("serendipity", 3, 3, 32), ("tensor", 2, 2, 9)],
)
def test_the_basis_divides_the_components(tmp_path, basis, order, axes, size):
    meta = DG | {"polyOrder": order, "basisType": basis}
    write_field(path := tmp_path / "sim-field_0.gkyl", np.ones((2,) * axes + (8 * size,)), meta=meta)
    fields = sv.read(path)["sim-field"].frame().fields
    assert [fields[name].shape[-1] for name in ("E", "B", "potentials")] == [3 * size, 3 * size, 2 * size]
