"""Write the samples of the everyday formats: one small heat-equation run, stored in each of them."""

import json
from pathlib import Path

import h5py
import netCDF4
import numpy as np

SAMPLES = Path(__file__).parent / "samples"
X = (np.arange(8) + 0.5) / 8
TIMES = np.array([0.0, 0.01, 0.02])
U = np.exp(-(np.pi**2) * TIMES[:, None]) * np.sin(np.pi * X)
HEAT = U.mean(axis=1)


def place(name):
    (SAMPLES / name).parent.mkdir(parents=True, exist_ok=True)
    return SAMPLES / name


def write_arrays():
    np.save(place("numpy/heat.npy"), U)
    np.savez_compressed(place("numpy/heat.npz"), time=TIMES, x=X, u=U)
    U.astype(">f8").tofile(place("raw/heat.bin"))
    place("raw/rubric.toml").write_text(
        'version = 1\n\n[[read]]\nmatch = "heat.bin"\nformat = "raw"\ndtype = ">f8"\nshape = [-1, 8]\n'
        'axes = ["time", "x"]\nfields = ["u"]\n'
    )
    with h5py.File(place("hdf5/heat.h5"), "w") as file:
        file["time"], file["x"], file.attrs["diffusivity"] = TIMES, X, 1.0
        file.create_dataset("u", data=U, compression="gzip")
    for name, format in (("heat-classic.nc", "NETCDF3_CLASSIC"), ("heat-4.nc", "NETCDF4")):
        with netCDF4.Dataset(place(f"netcdf/{name}"), "w", format=format) as file:
            file.createDimension("time")
            file.createDimension("x", len(X))
            file.createVariable("time", "f8", ("time",))[:] = TIMES
            file.createVariable("x", "f8", ("x",))[:] = X
            file.createVariable("u", "f8", ("time", "x"))[:] = U
            file["u"].units = "K"


def write_text():
    rows = np.column_stack([TIMES, HEAT])
    np.savetxt(place("text/heat.csv"), rows, "%.10g", ",", header="time,heat", comments="")
    fortran = "".join(f"{time:18.10E}{heat:18.10E}\n".replace("E", "D") for time, heat in rows)
    place("text/heat.dat").write_text(f"# time heat\n{fortran}")
    lines = "".join(f"step {step}: t = {time:.2f}, heat = {heat:.10f}\n" for step, (time, heat) in enumerate(rows))
    place("text/heat.log").write_text(f"Heat equation\n{lines}")
    place("text/heat.json").write_text(json.dumps({"time": TIMES.tolist(), "heat": HEAT.tolist()}) + "\n")
    place("text/heat.toml").write_text(f"time = {TIMES.tolist()}\nheat = {HEAT.tolist()}\n")


def write_pluto():
    cells = "".join(f" {n + 1}   {n / 8:18.12e}    {(n + 1) / 8:18.12e}\n" for n in range(8))
    flat = f"1 \n 1   {0:18.12e}    {1:18.12e}\n"
    place("pluto/grid.out").write_text(f"# DIMENSIONS: 1\n# GEOMETRY:   CARTESIAN\n8 \n{cells}{flat}{flat}")
    with place("pluto/dbl.out").open("w") as log:
        for number, time in enumerate(TIMES):
            log.write(f"{number} {time:12.6e} {1e-3:12.6e} {10 * number} single_file little rho vx1 prs \n")
            np.stack([np.ones(8), np.zeros(8), U[number]]).astype("<f8").tofile(place(f"pluto/data.{number:04}.dbl"))


if __name__ == "__main__":
    write_arrays()
    write_text()
    write_pluto()
