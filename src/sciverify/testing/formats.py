"""How a run can be stored in each built-in format: in any tiling, blocking, chunking, byte order and dialect."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sciverify.data.extras import needing
from sciverify.readers.gkeyll import writer as gkeyll
from sciverify.testing import writers
from sciverify.testing.strategies import runs

with needing("testing"):
    from hypothesis import strategies as st

Frames = Sequence[np.ndarray]
_RUNS = runs()


class Storage(NamedTuple):
    """A format, as the laws see it.

    Attributes:
        write: `write(draw, folder, frames)` stores the frames, and draws whatever should not matter.
        runs: Frames of one shape that the format holds exactly.
        options: What a `[[read]]` table must say, such as the `format` of a plug-in.
        field: A pattern for the fields that, one after the other, hold the values in C order.
    """

    write: Callable[[st.DrawFn, Path, Frames], None]
    runs: st.SearchStrategy[Frames] = _RUNS
    options: Mapping[str, Any] = {}
    field: str = "*"


def blocks(shape: Sequence[int], least: int = 1) -> st.SearchStrategy[tuple[int, ...]]:
    """Shapes of blocks that fill this one evenly, with at least `least` cells along each axis that has as many."""
    sizes = ([size for size in range(length, min(least, length) - 1, -1) if not length % size] for length in shape)
    return st.tuples(*map(st.sampled_from, sizes))


def _one_of(draw: st.DrawFn, *choices: Any) -> Any:
    return draw(st.sampled_from(choices))


def _in_any_byte_order(draw: st.DrawFn, values: np.ndarray) -> np.ndarray:
    return values.astype(values.dtype.newbyteorder(_one_of(draw, "<", ">")))


def _legs(draw: st.DrawFn, count: int) -> list[slice]:
    """So many rows, cut into consecutive stretches."""
    cuts = draw(st.sets(st.integers(0, count), max_size=3))
    return [slice(*ends) for ends in pairwise(sorted({0, count, *cuts}))]


def _write_lines(draw: st.DrawFn, path: Path, lines: Sequence[str]) -> None:
    path.write_text("".join(f"{line}\n" for line in lines), newline=_one_of(draw, "\n", "\r\n"))


def _numbers(draw: st.DrawFn, frames: Frames) -> list[str]:
    form = _one_of(draw, "{!r}", "{:.16e}", "{:+.20E}")
    return [form.format(value) for value in np.ravel(frames).tolist()]


def _athdf(draw: st.DrawFn, folder: Path, frames: Frames) -> None:
    for number, values in enumerate(frames):
        block = draw(blocks(values.shape, 4))
        leaves = draw(st.permutations([(0, location) for location, _ in writers.boxes(values.shape, block)]))
        options = {"ghosts": _one_of(draw, 0, 2), "compression": _one_of(draw, None, "gzip"), "leaves": leaves}
        writers.write_athdf(folder / f"run.out1.{number:05}.athdf", {"u": values}, block, time=number, **options)


def _tab(draw: st.DrawFn, folder: Path, frames: Frames) -> None:
    for number, values in enumerate(map(np.squeeze, frames)):
        name, block = f"run.block{{}}.out1.{number:05}.tab", draw(blocks(values.shape, 4))
        writers.write_tab(folder, {"u": values}, block, name=name, time=number, ghosts=_one_of(draw, 0, 2))


def _vtk(draw: st.DrawFn, folder: Path, frames: Frames) -> None:
    for number, values in enumerate(frames):
        name = f"run.block{{}}.out1.{number:05}.vtk"
        writers.write_vtk(folder, {"u": values}, draw(blocks(values.shape, 2)), name=name, time=number)


def _hst(draw: st.DrawFn, folder: Path, frames: Frames) -> None:
    values = np.ravel(frames)
    columns = {"time": list(range(len(values))), "u": values.tolist()}
    writers.write_hst(folder / "run.hst", columns, _one_of(draw, "%24.16e", "%.20e"))


def _errors(draw: st.DrawFn, folder: Path, frames: Frames) -> None:
    rows = [f"{cells} 1 1 9 {number}" for cells, number in enumerate(_numbers(draw, frames), 1)]
    _write_lines(draw, folder / "errors.dat", ["# Nx1 Nx2 Nx3 Ncycle u", *rows])


def _mds(draw: st.DrawFn, folder: Path, frames: Frames) -> None:
    tile = draw(st.none() | blocks(frames[0].shape[1:], 2))
    for number, values in enumerate(frames):
        writers.write_mds(folder / f"u.{number:010}", values, tile)


def _mnc(draw: st.DrawFn, folder: Path, frames: Frames) -> None:
    planes = np.reshape(frames, (len(frames), -1, frames[0].shape[-1]))
    format = _one_of(draw, "NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET", "NETCDF4_CLASSIC")
    for leg in _legs(draw, len(frames)):
        tile = draw(blocks(planes.shape[1:], max(planes.shape[1] // 2, 4)))
        # A restarted run is named after the iteration that it starts from, and first writes the next.
        stem, iterations = folder / f"state.{leg.start:010}", range(leg.start + 1, leg.stop + 1)
        writers.write_mnc(stem, {"u": planes[leg]}, iterations, tile, format=format)


def _monitor(draw: st.DrawFn, folder: Path, frames: Frames) -> None:
    prefix = _one_of(draw, "", "(PID.TID 0000.0001) ")
    lines = [
        f"{prefix}%MON {name} = {value}"
        for step, number in enumerate(_numbers(draw, frames))
        for name, value in (("time_tsnumber", step), ("ke_max", number))
    ]
    _write_lines(draw, folder / _one_of(draw, "output.txt", "STDOUT.0000"), lines)


def _statistics(draw: st.DrawFn, folder: Path, frames: Frames) -> None:
    records = [
        f" field : u ; Iter = {step} ; region # 0 ; nb.Lev = 1\n k | Average\n 0 {number} 0.0 0.0 0.0 1.0"
        for step, number in enumerate(_numbers(draw, frames), 1)
    ]
    for leg in _legs(draw, len(records)):
        header = ["# header of file: s", "# Nb of levels : 1"]
        _write_lines(draw, folder / f"s.{leg.start:010}.txt", header + records[leg])


def _gkyl_field(draw: st.DrawFn, folder: Path, frames: Frames) -> None:
    for number, values in enumerate(frames):
        boxes = [box for _, box in writers.boxes(values.shape[:-1], draw(blocks(values.shape[:-1])))]
        ranges = draw(st.just([]) | st.permutations(boxes))
        meta = {"time": float(number), "polyOrder": 1}
        gkeyll.write_field(folder / f"sim-u_{number}.gkyl", _in_any_byte_order(draw, values), meta=meta, ranges=ranges)


def _gkyl_dynvector(draw: st.DrawFn, folder: Path, frames: Frames) -> None:
    samples = _in_any_byte_order(draw, np.reshape(frames, (-1, 1)))
    for leg in _legs(draw, len(samples)):
        gkeyll.append_chunk(folder / "sim-u.gkyl", range(leg.start, leg.stop), samples[leg])


def _chunks(shape: Sequence[int]) -> st.SearchStrategy[tuple[int, ...]]:
    return st.tuples(*(st.integers(1, length) for length in shape))


def _hdf5(draw: st.DrawFn, folder: Path, frames: Frames) -> None:
    import h5py

    values = _in_any_byte_order(draw, np.array(frames))
    options: dict[str, Any] = {}
    if draw(st.booleans()):
        # Chunks may reach far past the array, and large ones are unpacked in another way than small ones.
        options = {"chunks": draw(_chunks(values.shape) | st.just((2, 3, 50, 7))), "maxshape": (None,) * values.ndim}
        options |= {name: draw(st.booleans()) for name in ("shuffle", "fletcher32")}
        options["compression"] = _one_of(draw, None, "gzip", "lzf")
    with h5py.File(folder / "run.h5", "w") as file:
        file.create_dataset("u", data=values, **options)


def _netcdf(draw: st.DrawFn, folder: Path, frames: Frames) -> None:
    import netCDF4

    values, axes = np.array(frames), ("time", "z", "y", "x")
    format = _one_of(draw, "NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET", "NETCDF3_64BIT_DATA", "NETCDF4")
    with netCDF4.Dataset(folder / "run.nc", "w", format=format) as file:
        for axis, length in zip(axes, (_one_of(draw, None, len(values)), *values.shape[1:]), strict=True):
            file.createDimension(axis, length)
        packing: dict[str, Any] = {}
        if format == "NETCDF4":
            packing = {"chunksizes": draw(_chunks(values.shape)), "compression": _one_of(draw, None, "zlib")}
        file.createVariable("u", values.dtype, axes, **packing)[:] = values


def _in_any_order(draw: st.DrawFn, values: np.ndarray) -> np.ndarray:
    return np.array(_in_any_byte_order(draw, values), order=_one_of(draw, "C", "F"))


def _npy(draw: st.DrawFn, folder: Path, frames: Frames) -> None:
    for number, values in enumerate(frames):
        np.save(folder / f"u_{number:03}.npy", _in_any_order(draw, values))


def _npz(draw: st.DrawFn, folder: Path, frames: Frames) -> None:
    _one_of(draw, np.savez, np.savez_compressed)(folder / "run.npz", u=_in_any_order(draw, np.array(frames)))


def _raw(draw: st.DrawFn, folder: Path, frames: Frames) -> None:
    values = np.ravel(frames).astype(">f8")
    records = [(values[leg].nbytes.to_bytes(4), values[leg].tobytes()) for leg in _legs(draw, len(values))]
    (folder / "u.bin").write_bytes(b"".join(marker + body + marker for marker, body in records))


def _table(draw: st.DrawFn, folder: Path, frames: Frames) -> None:
    delimiter, decimal = _one_of(draw, ",.", ";,", ";.", "\t.", " .", "|.")
    order = _one_of(draw, 1, -1)
    rows = [["time", "u"], *([str(row), one.replace(".", decimal)] for row, one in enumerate(_numbers(draw, frames)))]
    _write_lines(draw, folder / "run.csv", [delimiter.join(row[::order]) for row in rows])


def _log(draw: st.DrawFn, folder: Path, frames: Frames) -> None:
    mark = _one_of(draw, " = ", ": ", " ")
    _write_lines(draw, folder / "run.log", [f"u{mark}{number}" for number in _numbers(draw, frames)])


def _json(draw: st.DrawFn, folder: Path, frames: Frames) -> None:
    _write_lines(
        draw, folder / "run.json", [json.dumps({"u": np.array(frames).tolist()}, indent=_one_of(draw, None, 1))]
    )


def _jsonl(draw: st.DrawFn, folder: Path, frames: Frames) -> None:
    _write_lines(draw, folder / "run.jsonl", [json.dumps({"u": values.tolist()}) for values in frames])


def _toml(draw: st.DrawFn, folder: Path, frames: Frames) -> None:
    _write_lines(draw, folder / "run.toml", [f"u = [{', '.join(_numbers(draw, frames))}]"])


def _shots(draw: st.DrawFn, folder: Path, frames: Frames) -> None:
    import stim

    format = _one_of(draw, "01", "b8", "r8", "ptb64", "hits", "dets")
    bits = np.unpackbits(np.concatenate(frames), axis=1, bitorder="little").astype(bool)
    stim.write_shot_data_file(data=bits, path=str(folder / f"shots.{format}"), format=format, num_measurements=24)


def _model(draw: st.DrawFn, folder: Path, frames: Frames) -> None:
    errors = [f"error({chance!r}) D{bit}" for bit, chance in enumerate(np.ravel(frames).tolist())]
    _write_lines(draw, folder / "run.dem", draw(st.permutations(errors)))


def _circuit(draw: st.DrawFn, folder: Path, frames: Frames) -> None:
    form = _one_of(draw, "X_ERROR({!r}) 0\nM 0", "REPEAT 1 {{\n  X_ERROR({!r}) 0\n  MZ 0  # measure\n}}")
    _write_lines(draw, folder / "run.stim", [form.format(chance) for chance in np.ravel(frames).tolist()])


def _sinter(draw: st.DrawFn, folder: Path, frames: Frames) -> None:
    rows = []
    for task, errors in enumerate(np.ravel(frames).tolist()):
        first = draw(st.integers(0, errors))
        rows += [f"500,{count},0,0.5,decoder{task:03},{task},null" for count in (first, errors - first)]
    header = "shots,errors,discards,seconds,decoder,strong_id,json_metadata"
    _write_lines(draw, folder / "stats.csv", [header, *draw(st.permutations(rows))])


def _bytes(*shape: int) -> st.SearchStrategy[Frames]:
    def frames(count: int, seed: int) -> Frames:
        return list(np.random.default_rng(seed).integers(1, 256, (count, *shape), np.uint8))

    return st.builds(frames, st.integers(1, 3), st.integers(0, 2**32))


_FEW = runs().map(lambda frames: [values.ravel()[:6] for values in frames])
_CHANCES = _bytes(4).map(lambda frames: [values / 1000 for values in frames])

BUILT_IN: Mapping[str, Storage] = {
    "athdf": Storage(_athdf),
    "athena-tab": Storage(_tab),
    "athena-vtk": Storage(_vtk, runs(dtype="f4")),
    "athena-hst": Storage(_hst, _FEW),
    "athena-errors": Storage(_errors, _FEW),
    "mds": Storage(_mds),
    "mnc": Storage(_mnc),
    "mitgcm-monitor": Storage(_monitor, _FEW),
    "mitgcm-statistics": Storage(_statistics, _FEW, field="u_mean"),
    "gkyl-field": Storage(_gkyl_field),
    "gkyl-dynvector": Storage(_gkyl_dynvector),
    "stim-shots": Storage(_shots, _bytes(64, 3), {"measurements": 24}),
    "stim-dem": Storage(_model, _CHANCES, field="probability"),
    "stim-circuit": Storage(_circuit, _CHANCES, field="probability"),
    "sinter": Storage(_sinter, _bytes(3), field="*/errors"),
    "hdf5": Storage(_hdf5),
    "netcdf": Storage(_netcdf),
    "npy": Storage(_npy),
    "npz": Storage(_npz),
    "raw": Storage(_raw, options={"format": "raw", "dtype": ">f8", "records": True}),
    "table": Storage(_table, _FEW),
    "log": Storage(_log, _FEW, {"format": "log"}),
    "json": Storage(_json, options={"format": "json"}),
    "jsonl": Storage(_jsonl, options={"format": "jsonl"}),
    "toml": Storage(_toml, _FEW, {"format": "toml"}),
}
