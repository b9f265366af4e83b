"""The graded values of a file, decoded without sciverify. Each judge gives flat arrays by name, or raises."""

import csv
import io
import json
import re
import struct
import tomllib
import zipfile
from collections import Counter, defaultdict

import numpy as np

NUMBER = r"[+-]?(?:(?:\d+\.?\d*|\.\d+)(?:[eEdD][+-]?\d+)?|nan|inf)"


def _text(path):
    return path.read_text("utf-8", "replace")


def _floats(words):
    return np.array([float(re.sub(r"[dDqQ]|(?<=[\d.])(?=[+-]\d{3}$)", "e", word)) for word in words])


def _rows(text):
    rows = (line.partition("#")[0].replace(",", " ").split() for line in text.split("\n"))
    return [_floats(row) for row in rows if row and re.fullmatch(NUMBER, row[0])]


def _after_restarts(rows):
    """Without the rows, each of which starts with its time, that a restart wrote again."""
    kept = []
    for row in rows:
        kept = [*(earlier for earlier in kept if not earlier[0] >= row[0]), row]
    return kept


def tab(path):
    """Without the cells' indices, which only order the rows."""
    above, names, below = re.split(r"#\s*([ijk]\s.*)", _text(path), maxsplit=1)
    # ScienceIDE's profiles take the names from any comment, even one below the rows.
    return {"": np.array(_rows(below) or _rows(above))[:, [name not in ("i", "j", "k") for name in names.split()]]}


def history(path):
    """The whole rows after the last header."""
    rows = _rows(re.split(r"#\s*\[1\]=.*", _text(path))[-1])
    return {"": np.array(_after_restarts(row for row in rows if len(row) == len(rows[0])))}


def errors(path):
    return {
        "": np.delete(np.array(_rows(re.split(r"Nx1\s+Nx2\s+Nx3\s+Ncycle", _text(path), maxsplit=1)[1])), 3, axis=1)
    }


def table(path):
    """The lines that hold just two numbers."""
    rows = re.findall(rf"(?m)^\W*?({NUMBER})[\s,\"]+?({NUMBER})[^\w\n]*?(?:#.*)?$(?<!heat)", _text(path))
    return {"": _floats(np.ravel(rows))}


def log(path):
    return {"": _floats(re.findall(rf"heat\W+?({NUMBER})", _text(path)))}


def monitor(path):
    """Each name's first value in the last block of its step that has it. What precedes the first block is in it."""
    line = r"(?m)^(?:\(PID\.TID [\d.]+\))?\s*%MON\s+((?:dynstat|ke)_\w+|\S*_tsnumber)\s*=\s*(\S+)\s*?$"
    printed = re.findall(line, _text(path))
    step = next((int(value) for name, value in printed if name.endswith("_tsnumber")), 0)
    found, seen = {}, set()
    for name, value in printed:
        if name.endswith("_tsnumber"):
            step, seen = int(value), set()
        elif name not in seen:
            found[step, name] = _floats([value])
            seen.add(name)
    return found


def statistics(path):
    records = re.findall(r"field\s*:\s*(\w+)\s*;\s*Iter\s*=\s*(\d+)(.*?)(?=field\s*:|\Z)", _text(path), re.DOTALL)
    return {
        (name, int(step)): np.array(_rows(body.partition("|")[2].partition("\n")[2]))[:, 1:]
        for name, step, body in records
    }


def document(path):
    return (json.loads if path.suffix == ".json" else tomllib.loads)(_text(path))


def vtk(path):
    data = path.read_bytes()
    cells = int(re.search(rb"CELL_DATA\s+(\d+)", data)[1])
    found = {}
    for match in re.finditer(rb"(SCALARS|VECTORS)\s+(\S+)\s+float.*\n(?:\s*LOOKUP_TABLE.*\n)?", data):
        found[match[2]] = np.frombuffer(data, ">f4", cells * (3 if match[1] == b"VECTORS" else 1), match.end())
    return found


def mds(path):
    meta = _text(path.with_suffix(".meta"))
    dtype = ">f4" if "float32" in meta.lower() else ">f8"
    box, records = (re.search(rf"(?i){key}\s*=\s*\[([^\]]*)\]", meta)[1] for key in ("dimList", "nrecords"))
    places = _floats([*box.replace(",", " ").split(), records.replace(",", " ").split()[0]])
    return {"values": np.fromfile(path.with_suffix(".data"), dtype), "places": places}


def netcdf(path):
    if path.read_bytes().startswith(b"\x89HDF"):
        return hdf5(path)
    from scipy.io import netcdf_file

    with netcdf_file(io.BytesIO(path.read_bytes()), mmap=False) as file:
        graded = (name for name in file.variables if not name.startswith(("surfExpan", "cg2d")))
        return {name: file.variables[name].data for name in graded if file.variables[name].data.dtype.kind == "f"}


def hdf5(path):
    import h5py

    found = {}

    def keep(name, item):
        # An .athdf file repeats its coordinates for each block, and a bare NetCDF dimension holds nothing.
        coordinate = re.fullmatch(r"x[123][vf]|Levels|LogicalLocations", name)
        if isinstance(item, h5py.Dataset) and item.dtype.kind in "iuf" and item.id.get_storage_size():
            found.update({} if coordinate else {name: item[()]})

    def walk(group):
        for name, item in group.items():
            walk(item) if isinstance(item, h5py.Group) else keep(f"{group.name}/{name}".lstrip("/"), item)

    with h5py.File(path, locking=False) as file:
        walk(file)
    return found


def npz(path):
    found = {}
    with zipfile.ZipFile(path) as archive:
        for member in archive.filelist:
            del member.CRC  # a wrong checksum says nothing about which value changed
            found[member.filename] = np.load(io.BytesIO(archive.read(member)))
    return found


def _product_at(data, offset):
    return int.from_bytes(data[offset : offset + 8], "little") * int.from_bytes(
        data[offset + 8 : offset + 16], "little"
    )


def gkyl(path):
    stream = io.BytesIO(path.read_bytes())

    def take(count, code="Q"):
        return struct.unpack(f"<{count}{code}", stream.read(8 * count))

    if not stream.getvalue().startswith(b"gkyl0"):  # version 0
        kind, rank = take(2)
        if len(stream.getvalue()) != 32 + 24 * rank + _product_at(stream.getvalue(), 16 + 24 * rank):
            kind, rank = 2, kind  # the earliest files lack the element type
            stream.seek(8)
        take(3 * rank + 2)
        return {"values": np.frombuffer(stream.read(), f"<f{4 * kind}")}
    rows, values = [], []
    while stream.read(5) == b"gkyl0":
        _, kind, meta = take(3)
        stream.read(meta)
        if kind > 3:
            return {}
        dtype = {0: "<i4", 1: "<f4", 2: "<f8", 3: "<i8"}[take(1)[0]]
        if kind == 2:
            width, samples = take(2)
            if samples * (8 + width) > len(stream.getbuffer()) - stream.tell():
                break
            times, stored = take(samples, "d"), np.frombuffer(stream.read(width * samples), dtype)
            if samples:  # only a new chunk can start a restart
                if rows and times[0] < rows[-1][0]:
                    del rows[next(at for at, row in enumerate(rows) if row[0] >= times[0]) :]
                rows += np.column_stack([times, stored.reshape(samples, -1)]).tolist()
            continue
        (rank,) = take(1)
        *_, width, size = take(3 * rank + 2)
        for _ in range(take(1)[0] if kind == 3 else 1):
            size = take(2 * rank + 1)[-1] if kind == 3 else size
            values += np.frombuffer(stream.read(width * size), dtype).tolist()
        break
    return {"values": values, "rows": rows}


def shots(path, width):
    import stim

    counts = {f"num_{name}": count for name, count in width.items()}
    return {"": stim.read_shot_data_file(path=str(path), format=path.suffix[1:], **counts).astype(int)}


def circuit(path):
    import stim

    steps = stim.Circuit(_text(path) + "\n").flattened()
    return {
        (at, step.name, *map(repr, step.targets_copy())): [1, *step.gate_args_copy()] for at, step in enumerate(steps)
    }


def model(path):
    import stim

    signs = defaultdict(lambda: 1.0)
    for step in stim.DetectorErrorModel(_text(path) + "\n").flattened():
        if step.type == "error":
            counts = Counter(str(target) for target in step.targets_copy() if not target.is_separator())
            signs[frozenset(name for name in counts if counts[name] % 2)] *= 1 - 2 * step.args_copy()[0]
    return {bits: (1 - sign) / 2 for bits, sign in signs.items() if bits and sign != 1}


def sinter(path):
    totals = Counter()
    for row in csv.DictReader(io.StringIO(_text(path)), skipinitialspace=True):
        for name in ("shots", "errors", "discards"):
            totals[row["decoder"], json.dumps(json.loads(row["json_metadata"])), name] += int(row[name])
    return totals


JUDGES = {
    "athdf": hdf5,
    "athena-tab": tab,
    "athena-vtk": vtk,
    "athena-hst": history,
    "athena-errors": errors,
    "mds": mds,
    "mnc": netcdf,
    "mitgcm-monitor": monitor,
    "mitgcm-statistics": statistics,
    "gkyl": gkyl,
    **{f"stim-{suffix}": shots for suffix in ("01", "b8", "r8", "ptb64", "hits", "dets")},
    "stim-dem": model,
    "stim-circuit": circuit,
    "sinter": sinter,
    "netcdf": netcdf,
    "hdf5": hdf5,
    "npy": lambda path: {"": np.load(path)},
    "npz": npz,
    "raw": lambda path: {"": np.fromfile(path, ">f8")},
    "json": document,
    "jsonl": lambda path: {"": [json.loads(line)["heat"] for line in _text(path).split("\n") if line.strip()]},
    "toml": document,
    "table": table,
    "log": log,
}
