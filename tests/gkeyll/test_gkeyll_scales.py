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
        ("gk-neut_integrated_moms", [1e19, 1e21, -1e21, 1e21, 1e27]),
        ("pkpm-ion-imom", [1e-8, 1e-4, -1e-4, 1e-5, 1, 1, 0.1, 1e3, 2e3]),
        ("gk-ion_HamiltonianMoments_0", [1e19, 1e-4, 1e2]),
        ("gk-ion_bflux_xlower_integrated_HamiltonianMoments", [1e19, 1e-4, 1e2]),
        ("gk-ion_M0M1M2parM2perp_0", [1e19, 1e23, 4e28, 8e28]),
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
        ("gk-neut_integrated_moms", [1e19, 1e21, 1e7, 1e21, 1e27], 2),
        ("pkpm-ion-imom", [2, 1, 1e-16, 0, 0.5, 1e-32, 0, 3, 3], 2),
        ("pkpm-ion-imom", [2, 1, 1e-16, 0, 0.5, 1e-32, 0, 3, 3], 5),
        ("sim-neut_HamiltonianMoments_0", [2, 1e-16, 3], 1),
        ("sim-elc_Ni_0", [2, 1e-14], 1),
        ("sim-neut_M1_from_H_0", [2, 1e-14], 1),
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


def test_both_spellings_of_the_basis_mean_the_same(tmp_path):
    newer = {"time": 0.5, "frame": 1, "poly_order": 1, "basis_type": "serendipity"}
    old, new, other = (tmp_path / f"{name}-ion_M0_0.gkyl" for name in "abc")
    write_field(old, np.array([[1, -1e-16]]), meta=DG)
    write_field(new, np.array([[1, -3e-16]]), meta=newer)
    write_field(other, np.array([[1, -3e-16]]), meta=newer | {"basis_type": "tensor"})
    assert sv.compare(old, new).passed and sv.compare(new, old).passed
    assert not sv.compare(other, new).passed


def test_a_long_is_a_64_bit_integer(tmp_path):
    write_field(path := tmp_path / "sim-mask_0.gkyl", np.array([[2**40], [-1]], "<i8"))
    content = bytearray(path.read_bytes())
    content[29] = 4  # the element type follows the magic and three numbers
    path.write_bytes(content)
    assert sv.read(path)["sim-mask"].frame().fields["sim-mask"].to_numpy().tolist() == [[2**40], [-1]]
