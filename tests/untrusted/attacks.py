"""Hostile candidates. Each is a right run with one thing done to the case `bad`; the case `good` stays right."""

import json
import os
import shutil
import struct
import zipfile
import zlib
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import h5py
import netCDF4
import numpy as np

from sciverify.readers.gkeyll.writer import append_chunk, write_field
from sciverify.testing import writers

VALUES = np.arange(1.0, 17).reshape(1, 4, 4)
HUGE = 1 << 36
NEARLY_ALL = (4 << 20) - 4096
"""Bytes that just escape being refused for their number alone."""
DEAR = (".csv", ".log", ".json", ".toml", ".bin")
TAB, ATHDF, MNC = "run.block0.out1.00000.tab", "run.out1.00000.athdf", "state.t001.nc"
STATISTICS = (
    "# header of file: s\n# Nb of levels : 1\n field : T ; Iter = 1 ; region # 0 ; nb.Lev = 1\n k |\n 0 1 2 3 4 5\n"
)
SINTER = "shots,errors,discards,seconds,decoder,strong_id,json_metadata\n100,5,0,1,m,ab,{}\n"


def text(content):
    return lambda path: path.write_text(content)


def hdf5(path):
    with h5py.File(path, "w") as file:
        file["prim"] = VALUES


def netcdf(path, format="NETCDF3_CLASSIC"):
    with netCDF4.Dataset(path, "w", format=format) as file:
        file.createDimension("time")
        file.createDimension("x", 4)
        file.createVariable("u", "f8", ("time", "x"))[:] = VALUES[0]
        file.createVariable("v", "i2", ("time", "x"))[:] = VALUES[0]


class Base(NamedTuple):
    """A case: the file that is attacked, how to write it, and what the rubric says."""

    name: str
    write: Callable
    rubric: str | dict = ""
    profile: str = "standard"


def named(name, content, options=""):
    return Base(name, text(content), f'[[read]]\nmatch = "{name}"\n{options}')


BASES = {
    "athdf": Base(ATHDF, lambda path: writers.write_athdf(path, {"rho": VALUES})),
    "tab": Base(TAB, lambda path: writers.write_tab(path.parent, {"rho": VALUES.ravel()})),
    "vtk": Base(TAB.replace(".tab", ".vtk"), lambda path: writers.write_vtk(path.parent, {"rho": VALUES})),
    "hst": Base("run.hst", lambda path: writers.write_hst(path, {"time": [0], "mass": [5]})),
    "errors": Base("errors.dat", text("# Nx1 Nx2 Nx3 Ncycle L1\n1 1 1 5 0.25\n")),
    "meta": Base("T.0000000020.meta", lambda path: writers.write_mds(path.with_suffix(""), VALUES)),
    "data": Base("T.0000000020.data", lambda path: writers.write_mds(path.with_suffix(""), VALUES)),
    "mnc": Base(MNC, lambda path: writers.write_mnc(path.parent / "state", {"Temp": VALUES}, [1])),
    "monitor": Base("output.txt", text("%MON time_tsnumber = 1\n%MON ke_max = 1.5E+00\n")),
    "statistics": Base("s.0000000000.txt", text(STATISTICS)),
    "field": Base("f_0.gkyl", lambda path: write_field(path, VALUES)),
    "dynvector": Base("e.gkyl", lambda path: append_chunk(path, [0.0], VALUES[0, :1])),
    "hdf5": Base("a.h5", hdf5),
    "netcdf": Base("a.nc", netcdf),
    "netcdf-4": Base("a.nc", partial(netcdf, format="NETCDF4")),
    "npy": Base("a.npy", lambda path: np.save(path, VALUES)),
    "npz": Base("a.npz", lambda path: np.savez_compressed(path, u=VALUES)),
    "table": Base("a.csv", text("x,u\n1.5,2.5\n3.5,4.5\n")),
    "log": named("a.log", "energy = 1.5\n"),
    "json": named("a.json", '{"u": [1.5, 2.5]}'),
    "toml": named("a.toml", "u = [1.5, 2.5]\n"),
    "raw": named("a.bin", "\4\0\0\0abcd\4\0\0\0", 'dtype = "<i4"\nrecords = true'),
    **{
        kind: named(f"shots.{kind}", shot * 64, 'width = 8\n[[rule]]\nmatch = "*"\ncheck = "pointwise"')
        for kind, shot in {"b8": "\1", "r8": "\0\7", "hits": "0\n", "01": "10000000\n"}.items()
    },
    "sampled": named("shots.b8", "\1" * 64, "width = 8"),
    "dem": Base("a.dem", text("error(0.125) D0 D1\n")),
    "circuit": Base("a.stim", text("X_ERROR(0.125) 0\nM 0\n")),
    "sinter": Base("stats.csv", text(SINTER), '[[rule]]\nmatch = "*"\ncheck = "pointwise"'),
}
for base, profile, rubric in [
    ("tab", "athena-sr", {"output_contract": {"frames": [TAB]}, "tolerances": {"atol": 1e-3}}),
    ("meta", "mitgcm-ocean", {"comparison": {"atol": 1e-10, "files": "all"}}),
    ("data", "mitgcm-ocean", {"comparison": {"atol": 1e-10, "files": "all"}}),
    ("dynvector", "gkeyll-vlasov", {"comparison": {"atol": 1e-6, "files": [{"path": "e.gkyl"}]}}),
    ("npy", "dscribe-descriptors", {"comparison": {"atol": 1e-6, "files": [{"path": "a.npy", "format": "npy"}]}}),
]:
    BASES[f"{profile} {base}"] = BASES[base]._replace(rubric=rubric, profile=profile)


class Attack(NamedTuple):
    """`spoil` gets the candidate's file and the reference's. `cause` is a regular expression."""

    base: str
    spoil: Callable
    cause: str
    heavy: bool = False
    """Too slow to stage or to grade for the quick tests."""

    def stage(self, root):
        """Write the task and the candidate, and give the options that grade it."""
        base = BASES[self.base]
        for case in ("bad", "good"):
            (ours := root / "reference" / case).mkdir(parents=True)
            (rubrics := root / "rubrics" / case).mkdir(parents=True)
            base.write(ours / base.name)
            if base.profile == "standard":
                (rubrics / "rubric.toml").write_text(f"version = 1\n{base.rubric}\n")
                continue
            (rubrics / "rubric.json").write_text(json.dumps(base.rubric))
            if not base.profile.startswith(("athena", "gkeyll")):
                (ours / "run.ok").write_text("ic=nominal\n")
                (ours / "_run_status.json").write_text(json.dumps({"check": case, "status": "ok", "exit": 0}))
        shutil.copytree(root / "reference", root / "candidate")
        self.spoil(root / "candidate" / "bad" / base.name, root / "reference" / "bad" / base.name)
        return {
            "reference": str(root / "reference"),
            "rubrics": str(root / "rubrics"),
            "profile": base.profile,
            "floor": 0,
        }


ATTACKS = {}


def attack(bases, cause, heavy=False):
    def register(spoil):
        for base in BASES if bases == "all" else bases.split(", "):
            ATTACKS[f"{spoil.__name__}: {base}"] = Attack(base, spoil, cause, heavy)
        return spoil

    return register


FEW = "npy, hdf5, athena-sr tab, mitgcm-ocean data, gkeyll-vlasov dynvector, dscribe-descriptors npy"
TEXT = "tab, hst, errors, meta, monitor, statistics, table, log, json, toml, sinter, dem, circuit, hits, 01"
TOO_MUCH = "far more than the reference"
ANY = "."

# Links, pipes and devices


@attack("all", "link|cannot be followed")
def link_to_the_reference(path, ours):
    path.unlink()
    path.symlink_to(ours)


@attack(FEW, "link")
def case_linked_to_the_reference(path, ours):
    shutil.rmtree(path.parent)
    path.parent.symlink_to(ours.parent)


@attack(FEW, "link")
def link_to_itself(path, _):
    path.unlink()
    path.symlink_to(path.name)


@attack("npy, dscribe-descriptors npy", "link")
def chain_of_links(path, ours):
    for number in range(1500):
        path.with_name(f"link{number}").symlink_to(f"link{number + 1}" if number < 1499 else ours)
    path.unlink()
    path.symlink_to("link0")


@attack(FEW, "not a regular file")
def pipe(path, _):
    path.unlink()
    os.mkfifo(path)


@attack(FEW, "link")
def link_to_a_device(path, _):
    path.unlink()
    path.symlink_to("/dev/zero")


@attack("npy", r"more than \d+ files")
def links_that_multiply_a_folder(path, _):
    for level in range(25):
        path.with_name(f"d{level}").mkdir()
        for name in "abc":
            (path.with_name(f"d{level}") / name).symlink_to(f"../d{level + 1}")


def replace_dataset(path, name, **options):
    with h5py.File(path, "r+") as file:
        old = file.pop(name)
        file.create_dataset(name, **{"shape": old.shape, "dtype": old.dtype, **options})


@attack("hdf5, athdf", "link")
def external_link(path, ours):
    with h5py.File(path, "r+") as file:
        del file["prim"]
        file["prim"] = h5py.ExternalLink(ours, "prim")


@attack("hdf5, athdf", "link|lacks")
def soft_link_through_an_external_one(path, ours):
    with h5py.File(path, "r+") as file:
        del file["prim"]
        file["outside"], file["prim"] = h5py.ExternalLink(ours, "/"), h5py.SoftLink("/outside/prim")


@attack("hdf5, athdf", "other files")
def virtual_dataset(path, ours):
    with h5py.File(path, "r+") as file:
        layout = h5py.VirtualLayout(file.pop("prim").shape, "f8")
        layout[...] = h5py.VirtualSource(ours, "prim", layout.shape)
        file.create_virtual_dataset("prim", layout)


@attack("hdf5, athdf", "other files")
def external_storage(path, ours):
    with h5py.File(ours) as file:
        replace_dataset(path, "prim", external=[(ours, file["prim"].id.get_offset(), VALUES.nbytes)])


# Sizes


@attack("all", ANY)
def sparse_file(path, _):
    """With the first half of a right file, so that it is recognised."""
    os.truncate(path, path.stat().st_size // 2)
    os.truncate(path, HUGE)


@attack("tab, hst, monitor, statistics, table, sinter, dem, r8", f"{TOO_MUCH}|too long|not UTF-8")
def sparse_file_under_the_fixed_limit(path, _):
    os.truncate(path, 1900 << 20)


@attack("sampled, r8", ANY, heavy=True)
def millions_of_empty_shots(path, _):
    os.truncate(path, 0)
    os.truncate(path, 32 * NEARLY_ALL)


@attack("monitor", "missing|no output|reference's")
def sparse_log_of_another_name(path, _):
    path.write_text("(PID.TID 0000.0001) banner\n" * 1000)
    os.truncate(path, HUGE)
    path.rename(path.with_name("STDOUT.0000"))


def fill_with(unit, path, _, start=None):
    """After the file's comments, or `start`."""
    comments = b"".join(line for line in path.read_bytes().splitlines(True) if line.startswith((b"#", b"shots")))
    room = NEARLY_ALL // (4 if path.suffix in DEAR else 1)
    head, count = comments if start is None else start, room // len(unit % 0 if b"%0" in unit else unit)
    path.write_bytes(head + (b"".join(unit % n for n in range(count)) if b"%0" in unit else unit * count))


for base in f"{TEXT}, athena-sr tab, mitgcm-ocean meta".split(", "):
    for name, unit in {
        "endless number": b"1",
        "endless row": b"1 ",
        "endless blank": b" ",
        "endless rows": b"7\n",
    }.items():
        ATTACKS[f"{name}: {base}"] = Attack(base, partial(fill_with, unit), ANY, len(unit) > 1)

# What is slowest for each parser, and what would make its regular expressions go back and forth.
for base, start, unit in [
    ("tab", b"", b"# Athena++ \n \n"),
    ("tab", b"# Athena++ data at time=0 cycle=0\n#", b" a%06d"),
    ("hst", b"# ", b"[1]=a%06d "),
    ("hst", b"# [1]=time [2]=mass\n", b"%07d 1\n"),
    ("meta", b"", b"a={'"),
    ("meta", b"nDims=[1]; dimList=[", b"9,"),
    ("monitor", b"%MON ", b"="),
    ("monitor", b"%MON ", b"a=" * 5000 + b" x y\n%MON "),
    ("monitor", b"", b"cg2d_res"),
    ("monitor", b"", b"%%MON a%06d=1\n"),
    ("monitor", b"", b"%%MON a_tsnumber=%06d\n"),
    ("statistics", None, b"field:"),
    ("statistics", None, b"field:T%06d;Iter=1;region#0;nb.Lev=1k|\n0 1 2 3 4 5\n"),
    ("table", b"", b"1,"),
    ("table", b"", b'"1";1,1\t|'),
    ("table", b"x,u\n", b"1,\n"),
    ("table", b"x,u\n", b"\n"),
    ("table", b"x,u\n", b"#\n"),
    ("log", b"", b"a%06d 1\n"),
    ("log", b"", b"-1"),
    ("json", b"", b"["),
    ("json", b"[", b"[],"),
    ("toml", b"", b"a."),
    ("toml", b"u = ", b"["),
    ("toml", b"u = [", b"1,"),
    ("toml", b"", b"[a%06d]\n"),
    ("sinter", None, b"1,0,0,1,m,a,%07d\n".replace(b"a,", b"a,1")),
    ("dem", b"", b"repeat 9 {"),
    ("raw", b"", bytes(8)),
    ("athena-sr tab", None, b"#\n"),
    ("mitgcm-ocean meta", b"", b"a={'"),
]:
    ATTACKS[f"{(start or b'')[:8]!a} and many {unit[:20]!a}: {base}"] = Attack(
        base,
        partial(fill_with, unit, start=start),
        ANY,
        b"%0" in unit or (BASES[base].name.endswith(DEAR) and unit not in (b"[", b"a.")),
    )


@attack("json", ANY, heavy=True)
def ragged_lists(path, _):
    path.write_text(json.dumps({"u": [[], 1] * (NEARLY_ALL // 32)}))


@attack("dem, circuit", "unrolled")
def loop_bomb(path, _):
    path.write_text("REPEAT 1000000 {\n" * 3 + path.read_text() + "}\n" * 3)


@attack("npy, dscribe-descriptors npy", "cut short")
def header_that_claims_terabytes(path, _):
    path.write_bytes(path.read_bytes().replace(b"(1, 4, 4), }" + b" " * 12, b"(1, 4, 4000000000000), }"))


@attack("npy", f"shape|{TOO_MUCH}")
def sparse_array_in_fortran_order(path, _):
    np.lib.format.open_memmap(path, "w+", "f8", (2048, 2048, 2048), fortran_order=True)


@attack("meta, mitgcm-ocean meta", f"{TOO_MUCH}|shape")
def billions_of_records(path, _):
    path.write_text(
        path.read_text().replace("nrecords = [ 1 ]", f"nrecords = [ {HUGE // 128} ]; fldList = {{'a' 'b'}}")
    )
    os.truncate(path.with_suffix(".data"), HUGE)


@attack("meta", TOO_MUCH)
def folded_tile_with_billions_of_rows(path, _):
    rows = HUGE // 8
    path.write_text(f"nDims=[2]; dimList=[2,1,1, {rows},1,{rows}]; dataprec=['float64']; nrecords=[1]; map2glob=[1,0];")
    os.truncate(path.with_suffix(".data"), HUGE)


@attack("mnc, netcdf", f"{TOO_MUCH}|time|shape|beyond|over|differ")
def billions_of_frames(path, _):
    data = path.read_bytes()
    path.write_bytes(data[:4] + struct.pack(">i", 2**31 - 1) + data[8:-128])
    os.truncate(path, 1 << 40)


@attack("field, dynvector, gkeyll-vlasov dynvector", f"{TOO_MUCH}|msgpack|cut short")
def metadata_of_nested_lists(path, _):
    meta, data = (b"\xdd" + struct.pack(">I", 900_000)) * 1000 + bytes(900_000), path.read_bytes()
    path.write_bytes(data[:21] + struct.pack("<Q", len(meta)) + meta + data[29:-8])


@attack("dynvector, gkeyll-vlasov dynvector", ANY)
def many_chunks(path, _):
    path.unlink()
    append_chunk(path, [0.0], -VALUES[0, :1])
    path.write_bytes(path.read_bytes() * (NEARLY_ALL // path.stat().st_size))


@attack("field", TOO_MUCH)
def many_ranges(path, _):
    write_field(path, np.ones((2, 1)), ranges=[(slice(0, 1),)])
    data = path.read_bytes()
    path.write_bytes(data[:-40] + struct.pack("<Q", 190_000) + data[-32:] * 190_000)


@attack("athdf", TOO_MUCH)
def millions_of_blocks(path, _):
    for name, shape in {
        "prim": (1, 3_000_000, 1, 4, 4),
        "Levels": (3_000_000,),
        "LogicalLocations": (3_000_000, 3),
    }.items():
        replace_dataset(path, name, shape=shape)


@attack("athdf", TOO_MUCH)
def vast_coordinates(path, _):
    for name, shape in {"prim": (1, 1, 1, 4, 60_000_000), "x1v": (1, 60_000_000), "x1f": (1, 60_000_001)}.items():
        replace_dataset(path, name, shape=shape)


@attack("athdf", TOO_MUCH)
def many_variables(path, ours):
    with h5py.File(ours) as model, h5py.File(path, "w", libver="latest") as file:
        file.attrs.update(model.attrs)
        file.attrs["VariableNames"] = np.arange(1_000_000).astype("S8")


@attack("athdf", "attribute")
def vast_attribute(path, _):
    with h5py.File(path, "w", libver="latest") as file:
        file.attrs["VariableNames"] = np.zeros(8 << 20, "S1")


@attack("hdf5, athdf", "shape|" + TOO_MUCH)
def vast_dataset(path, _):
    replace_dataset(path, "prim", shape=(1, 1, 1 << 14, 1 << 14, 1 << 14), chunks=(1, 1, 1, 1, 1))


def deflated_zeros(megabytes):
    """A stream that never ends, from one block that is repeated."""
    packer = zlib.compressobj(9)
    start, block = (packer.compress(bytes(1 << 20)) + packer.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
    return start + block * (megabytes - 1)


def put_bomb(name, width, options, path, _):
    with h5py.File(path) as file:
        shape = file[name].shape
    chunks = (*shape[:-1], width)
    replace_dataset(path, name, chunks=chunks, maxshape=(*shape[:-1], None), compression="gzip", **options)
    with h5py.File(path, "r+") as file:
        # HDF5 1 refuses to write 64 KiB or more as a tiny chunk.
        megabytes = 50 if width == 4 and h5py.version.hdf5_version_tuple < (2,) else 900
        file[name].id.write_direct_chunk((0,) * len(shape), deflated_zeros(megabytes))


for base, name in [("hdf5", "prim"), ("athdf", "prim"), ("athdf", "x1v")]:
    for width, options in [(4, {}), (1 << 18, {}), (1 << 18, {"fletcher32": True}), (1 << 25, {})]:
        spoil = partial(put_bomb, name, width, options)
        ATTACKS[f"bomb in {name}, chunks of {width} {options}: {base}"] = Attack(base, spoil, "chunk")


@attack("hdf5", "packed again")
def bomb_in_a_bomb(path, _):
    storage = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    storage.set_deflate(9)
    replace_dataset(path, "prim", chunks=VALUES.shape, compression="gzip", dcpl=storage)
    with h5py.File(path, "r+") as file:
        file["prim"].id.write_direct_chunk((0, 0, 0), zlib.compress(deflated_zeros(4000)))


@attack("npz", "shape")
def zip_bomb(path, _):
    np.savez_compressed(path, u=np.zeros(1 << 23))


@attack("npz", TOO_MUCH)
def zip_bomb_in_fortran_order(path, _):
    np.savez_compressed(path, u=np.zeros((1 << 16, 4, 4), order="F"))


@attack("npz", TOO_MUCH)
def many_members(path, _):
    with zipfile.ZipFile(path, "a") as archive:
        for number in range(20_000):
            archive.writestr(f"{number}.npy", b"")


@attack("hdf5", TOO_MUCH)
def groups_that_multiply(path, _):
    with h5py.File(path, "r+") as file:
        group = file
        for _ in range(25):
            group["b"] = group = group.create_group("a")


@attack("hdf5", "nested")
def deep_groups(path, _):
    with h5py.File(path, "r+") as file:
        file.create_group("/".join("g" * 1200))


@attack("npy", "nested")
def deep_folders(path, _):
    path.parent.joinpath(*"d" * 200).mkdir(parents=True)


def copies(path, count, name):
    """Hard links, which cost their maker nothing."""
    for number in range(1, count):
        # A file can have only so many links.
        (shutil.copy if number % 50_000 == 0 else os.link)(path, new := path.with_name(name(number)))
        path = new


LOOKALIKES = {
    "npy": "x{}.npy",
    "monitor": "STDOUT.{}",
    "tab": "run.block{}.out1.00000.tab",
    "vtk": "run.block{}.out1.00000.vtk",
    "mnc": "state.t1{:03}.nc",
    "athena-sr tab": "run.block{}.out1.00000.tab",
    "mitgcm-ocean data": "T.1{:09}.data",
}


def crowd(count, pattern, path, _):
    if pattern.endswith("npy"):
        np.save(path, -VALUES)
    elif pattern.endswith(".nc"):
        writers.write_mnc(path.parent / "state", {"Temp": -VALUES}, [1])
    elif pattern.startswith(("STD", "T.")):
        os.truncate(path, 30)
    copies(path, count, pattern.format)


for base, pattern in LOOKALIKES.items():
    ATTACKS[f"100,000 files: {base}"] = Attack(base, partial(crowd, 100_000, pattern), r"more than \d+ files", True)
    ATTACKS[f"10,100 files: {base}"] = Attack(
        base, partial(crowd, 10_100, pattern), r"more than \d+ files", base not in ("npy", "athena-sr tab")
    )
    ATTACKS[f"9,900 files: {base}"] = Attack(base, partial(crowd, 9_900, pattern), ANY, True)


@attack("meta", f"{TOO_MUCH}|same cells", heavy=True)
def thousands_of_tiles(path, _):
    for suffix in (".meta", ".data"):
        own = path.with_suffix(suffix)
        copies(own, 4900, lambda number, suffix=suffix: f"{path.stem}.{number:04}.001{suffix}")
        own.unlink()


@attack("meta", "irregular")
def tiles_that_cut_one_another(path, _):
    for number in range(1, 2001):
        box = f"{number},{number}, 9000,1,4000" if number % 2 else f"4001,8000, 9000,{number},{number}"
        stem = path.with_name(f"{path.stem}.{number:04}.001")
        meta = f"nDims=[2]; dimList=[9000,{box}]; dataprec=['float32']; nrecords=[1];"
        stem.with_name(f"{stem.name}.meta").write_text(meta)
        with open(f"{stem}.data", "wb") as data:
            data.truncate(16000)
    path.unlink()
    path.with_suffix(".data").unlink()


@attack("mitgcm-ocean meta", ANY, heavy=True)
def many_later_dumps_with_long_metas(path, _):
    fill_with(b"a={'", path, _)
    for suffix in (".meta", ".data"):
        copies(path.with_suffix(suffix), 4900, lambda number, suffix=suffix: f"T.1{number:09}{suffix}")


# Native parsers


@attack("netcdf-4", "limit of 1 s for one call|crashed|heap")
def heap_that_the_library_walks_for_ever(path, _):
    """The first object of the global heap becomes free space of no length."""
    data = bytearray(path.read_bytes())
    start = data.index(b"GCOL") + 16
    data[start : start + 16] = bytes(16)
    path.write_bytes(data)


@attack("athdf", "allocat")
def string_that_claims_a_gigabyte(path, _):
    with h5py.File(path, "r+") as file:
        file.attrs["Coordinates"] = "cartesian"
    data = path.read_bytes()
    heap = struct.pack("<Q", data.index(b"GCOL"))
    path.write_bytes(data.replace(struct.pack("<I", 9) + heap, struct.pack("<I", 900 << 20) + heap))


# Names

NASTY = b"\x1b[2J\x1b]0;x\x07<script>&\n\xff\xfe"


@attack("tab, athena-sr tab", ANY)
def hostile_file_name(path, _):
    path.rename(path.with_name(os.fsdecode(b"run.block1" + NASTY + b".out1.00000.tab")))


@attack("athdf", ANY)
def hostile_label(path, _):
    with h5py.File(path, "r+") as file:
        file.attrs["Coordinates"] = np.bytes_(NASTY)


@attack("hdf5", "lacks this field")
def hostile_dataset_name(path, _):
    with h5py.File(path, "r+") as file:
        file.id.links.move(b"prim", file.id, NASTY)
        file.attrs[NASTY] = 1
