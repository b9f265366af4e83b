"""What a competent user would write in place of each tool, for one folder of float64 MDS files whose shape is known.

`python tool_scripts.py NAME ARGUMENT...` runs one as a command.
"""

import json
import os
import sys

import numpy as np

RTOL = 1e-10


def files_by_field(run):
    files = {}
    for name in sorted(os.listdir(run)):
        if name.endswith(".data"):
            files.setdefault(name.partition(".")[0], []).append(name)
    return files


def load(run, name):
    values = np.fromfile(os.path.join(run, name), ">f8")
    return values.reshape(round(values.size**0.5), -1)


def calibrate(reference, right, also_right, wrong, out):
    """Measures each field's noise frame by frame, sets its bounds from that, and tries every run under them."""
    lines, verdicts = ["version = 1"], dict.fromkeys((right, also_right, wrong), True)
    for field, names in files_by_field(reference).items():
        errors, shares = [], []
        for name in names:
            ours = load(reference, name)
            for run in (right, also_right):
                error = np.abs(load(run, name) - ours)
                errors.append(error.max())
                shares.append((error / np.abs(ours)).max())
        atol, rtol = (0.0, 50 * max(shares)) if ours.min() > 0 else (50 * max(errors), RTOL)
        lines.append(f'[[rule]]\nmatch = "{field}"\natol = {atol:.1e}\nrtol = {rtol:.1e}')
        for name in names:
            ours = load(reference, name)
            for run in verdicts:
                verdicts[run] &= np.allclose(load(run, name), ours, rtol=rtol, atol=atol)
    assert list(verdicts.values()) == [True, True, False]
    with open(out, "w") as stream:
        stream.write("\n".join(lines))


def audit(reference, fixed, unfixed):
    """Tries the two builds, and zeros, the first frame and a shuffle, and finds the least error that is caught."""
    verdicts, random = {}, np.random.default_rng(0)
    for field, names in files_by_field(reference).items():
        first = load(reference, names[0])
        for name in names:
            ours = load(reference, name)
            atol = RTOL * np.abs(ours).max()
            runs = {"reference": ours, "fixed": load(fixed, name), "unfixed": load(unfixed, name)}
            if name != names[0]:
                shuffled = random.permutation(ours.ravel()).reshape(ours.shape)
                runs |= {"zeros": np.zeros_like(ours), "frozen": first, "shuffled": shuffled}
                caught = np.abs(ours) / (atol + RTOL * np.abs(ours))
                assert caught.max() > 1000 and np.mean(caught <= 1) < 0.5, field
            for run, values in runs.items():
                verdicts[run] = np.allclose(values, ours, rtol=RTOL, atol=atol) and verdicts.get(run, True)
    assert [run for run, passed in verdicts.items() if passed] == ["reference", "fixed"]


def _errors_over_bounds(candidate, reference, name):
    theirs, ours = load(candidate, name), load(reference, name)
    size = np.abs(ours)
    return ours, theirs, np.abs(theirs - ours) / (RTOL * size + RTOL * size.max())


def page(candidate, reference, out):
    """A table, a chart of error over bound, and four images of each of the six worst fields."""
    from base64 import b64encode
    from io import BytesIO

    from matplotlib.figure import Figure

    def embedded(figure):
        figure.savefig(stream := BytesIO(), format="png", dpi=70)
        return f'<img src="data:image/png;base64,{b64encode(stream.getvalue()).decode()}">'

    files = files_by_field(reference)
    ratios = {
        field: [_errors_over_bounds(candidate, reference, name)[2].max() for name in names]
        for field, names in files.items()
    }
    worst = sorted(ratios, key=lambda field: -max(ratios[field]))
    axes = (chart := Figure()).subplots()
    for field in worst[:8]:
        axes.semilogy(ratios[field], label=field)
    axes.legend()
    parts = [embedded(chart), "<table>", *(f"<tr><td>{field}<td>{max(ratios[field]):.3g}" for field in worst)]
    for field in worst[:6]:
        ours, theirs, ratio = _errors_over_bounds(candidate, reference, files[field][np.argmax(ratios[field])])
        figure = Figure(figsize=(12, 3))
        for axes, values in zip(figure.subplots(1, 4), (ours, theirs, theirs - ours, ratio), strict=True):
            figure.colorbar(axes.imshow(values))
        parts.append(embedded(figure))
    with open(out, "w") as stream:
        stream.write("\n".join(parts))


def differences(candidate, reference, out):
    """Gives the verdict, and writes candidate minus reference."""
    import h5py

    passed = True
    with h5py.File(out, "w") as file:
        for field, names in files_by_field(reference).items():
            for frame, name in enumerate(names):
                theirs, ours = load(candidate, name), load(reference, name)
                passed &= np.allclose(theirs, ours, rtol=RTOL, atol=RTOL)
                if not frame:
                    variable = file.create_dataset(field, (len(names), *ours.shape), float)
                variable[frame] = theirs - ours
    print(passed)


def show(run):
    ranges = {}
    for field, names in files_by_field(run).items():
        frames = (load(run, name) for name in names)
        figures = [(np.nanmin(one), np.nanmax(one), np.count_nonzero(~np.isfinite(one))) for one in frames]
        lows, highs, odd = zip(*figures, strict=True)
        ranges[field] = min(lows), max(highs), int(sum(odd))
    print(json.dumps(ranges))


def to_xarray(run):
    import xarray as xr

    stacks = {field: np.stack([load(run, name) for name in names]) for field, names in files_by_field(run).items()}
    return xr.Dataset({field: (("frame", "j", "i"), values) for field, values in stacks.items()})


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
