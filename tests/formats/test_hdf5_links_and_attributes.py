import h5py
import numpy as np
import pytest

import sciverify as sv

RESULTS = ["energy_conversion", "inversion_height", "pairs_created", "cpu_temperature", "update", "wall_flux", "wall"]
BOOKKEEPING = ["wall_time", "WallTime", "cpu time", "code_version", "nprocs", "num_threads", "created", "date"]


@pytest.fixture
def attributed(h5):
    def write(name, key, value):
        with h5py.File(path := h5(name, u=[1.0]), "a") as file:
            file.attrs[key] = value
        return path

    return write


@pytest.mark.parametrize("key", RESULTS + BOOKKEEPING)
def test_only_a_whole_name_is_bookkeeping(attributed, key):
    assert sv.compare(attributed("c.h5", key, 9.0), attributed("r.h5", key, 1.0)).passed == (key in BOOKKEEPING)


@pytest.mark.parametrize("mass", [1.0, 9.0])
def test_a_compound_attribute_is_compared(attributed, mass):
    dtype = [("mass", "f8"), ("v", "f8", 2), ("name", h5py.string_dtype())]
    paths = (attributed(f"{n}.h5", "s", np.array([(m, (2, 3), "H")], dtype)) for n, m in enumerate((mass, 1.0)))
    result = sv.compare(*paths)
    assert [finding.field for finding in result.failures] == ([] if mass == 1 else ["@s/mass"])
    assert any(name.endswith("@s/name") for name in result.not_compared)


def test_a_ragged_attribute_is_listed(attributed):
    ragged = np.array([np.ones(1), np.ones(2)], h5py.vlen_dtype("f8"))
    path = attributed("a.h5", "s", ragged)
    assert "a.h5/@s" in sv.compare(path, path).not_compared


def test_a_soft_link_stands_for_its_target(h5):
    steps, link = {"g/s1": [1.0], "g/s2": [2.0]}, h5py.SoftLink
    reference = h5("r.h5", **steps, final=link("/g/s2"))
    assert not sv.compare(h5("c.h5", **steps, final=link("/g/s1")), reference).passed
    assert sv.compare(h5("c.h5", **steps, final=[2.0]), reference).passed
    chain = {"g/last": link("./s2"), "alias": link("g"), "final": link("alias/last")}
    assert sv.compare(h5("c.h5", **steps, **chain), h5("r.h5", **{"alias/s1": [1.0]}, final=[2.0])).passed


@pytest.mark.parametrize(("target", "cause"), [("/u", "loops"), ("/gone", "to nothing"), ("/v/w", "to nothing")])
def test_a_link_that_leads_nowhere_is_named(h5, target, cause):
    broken, whole = h5("c.h5", u=h5py.SoftLink(target), v=[1.0]), h5("r.h5", u=[1.0], v=[1.0])
    assert cause in sv.compare(broken, whole).cause
    with pytest.raises(sv.TaskError, match=cause):
        sv.compare(whole, broken)


def test_names_that_are_not_utf8_stay_distinct(h5):
    def write(name, first):
        with h5py.File(path := h5(name), "a") as file:
            file[b"u\xe4"], file[b"u\xf6"] = [first], [2.0]
        return path

    assert not sv.compare(write("c.h5", 9.0), write("r.h5", 1.0)).passed


def test_units_that_are_not_utf8_stay_distinct(h5):
    def write(name, units):
        with h5py.File(path := h5(name), "a") as file:
            file["depth"] = [1.0]
            file["depth"].attrs["units"] = np.bytes_(units.encode("latin-1"))
        return path

    assert "units" in sv.compare(write("c.h5", "m²"), write("r.h5", "m³")).cause


@pytest.mark.parametrize("hiding", ["@energy", "_nc4_non_coord_u"])
def test_one_value_never_hides_another(attributed, hiding):
    with h5py.File(path := attributed("r.h5", "energy", 1.0), "a") as file:
        file[hiding] = 2.0
    with pytest.raises(sv.TaskError, match="both named"):
        sv.compare(path, path)


def test_the_attributes_of_a_named_type_are_compared(h5):
    def write(name, mass):
        with h5py.File(path := h5(name, u=[1.0], particle=np.dtype("f8")), "a") as file:
            file["particle"].attrs["mass"] = mass
        return path

    assert "particle@mass" in sv.compare(write("c.h5", 9.0), write("r.h5", 1.0)).cause


def test_an_attribute_that_h5py_cannot_read_is_listed(h5):
    with h5py.File(path := h5("a.h5", u=[1.0]), "a") as file:
        h5py.h5a.create(file.id, b"when", h5py.h5t.UNIX_D32LE, h5py.h5s.create(h5py.h5s.SCALAR))
        file.attrs["names"] = ["a", "b"]
    assert list(sv.compare(path, path).not_compared) == ["a.h5/@when"]
