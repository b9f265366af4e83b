import json
import math

import numpy as np
import pytest

import sciverify as sv
from sciverify.data.field import Field, Role
from sciverify.readers.gkeyll.parser import Dynvector, GridFile, parse


def stored_values(stored):
    if isinstance(stored, GridFile):
        return Field(stored.shape, stored.dtype, stored.source, layout=stored.layout).to_numpy()
    shapes = [(chunk.samples, stored.components) for chunk in stored.chunks]
    return np.concatenate(
        [
            Field(shape, stored.dtype, chunk.values).to_numpy()
            for shape, chunk in zip(shapes, stored.chunks, strict=True)
        ]
    )


def test_every_sample_matches_its_expected_values(corpus):
    folder = corpus / "gkeyll" / "formats"
    samples = json.loads((folder / "expected.json").read_text())["samples"]
    assert len(samples) > 30
    for name, expected in samples.items():
        stored = parse(str(folder / name))
        header = getattr(stored, "header", stored)
        assert (header.version, header.file_type) == (expected["version"], expected["file_type"]), name
        assert header.meta() == (expected["meta"] or {}), name
        (series,) = sv.read(folder / name).series.values()
        frame = series.frame()
        if expected["time"] is not None:
            assert frame.clock.to_numpy() == expected["time"]
        if "shape" not in expected:
            continue
        values = stored_values(stored)
        assert (list(values.shape), values.dtype.name) == (expected["shape"], expected["dtype"]), name
        if values.size:
            summary = values.min(), values.max(), math.fsum(values.ravel().tolist())
            assert summary == (expected["min"], expected["max"], expected["sum"]), name
            assert all(values[tuple(cell["index"])] == cell["value"] for cell in expected["values"]), name
        parts = [field.to_numpy() for field in frame.fields.values() if field.role is Role.VALUE]
        read = np.concatenate([part if part.ndim == values.ndim else part[..., None] for part in parts], axis=-1)
        if isinstance(stored, Dynvector):
            assert [chunk.samples for chunk in stored.chunks] == expected["chunks"]
            times = frame.clock.to_numpy().tolist() or [None]
            assert (times[0], times[-1]) == (expected["first_time"], expected["last_time"]), name
            if "restarted" in name:
                values = np.concatenate([values[:8], values[25:]])
        else:
            grid = {"cells": list(stored.cells), "lower": list(stored.lower), "upper": list(stored.upper)}
            assert (grid, stored.trailing_bytes) == (expected["grid"], expected["trailing_bytes"]), name
        assert np.array_equal(read, values), name


def test_invalid_samples_are_refused(corpus):
    paths = list((corpus / "gkeyll" / "formats" / "invalid").iterdir())
    assert len(paths) == 5
    for path in paths:
        with pytest.raises(sv.ReadError, match=f"{path.name}: .*cut short"):
            sv.read(path)


@pytest.mark.parametrize("case", ["euler-sod", "vlasov-landau", "vlasov-twostream"])
def test_default_verdicts(corpus, case):
    folder = corpus / "gkeyll" / "runs" / case
    for variant, truth in json.loads((folder / "truth.json").read_text())["variants"].items():
        result = sv.compare(folder / variant, folder / "reference")
        amplified = case == "vlasov-twostream" and variant.startswith("roundoff") and "mpi" not in variant
        assert result.passed == (truth["equivalent"] and not amplified), variant
        assert any("amplified round-off" in note for note in result.notes) == amplified, variant
