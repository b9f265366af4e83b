"""`xarray.open_dataset(path, engine="sciverify")`. xarray imports this module whenever it lists its engines."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import Any

import xarray as xr
from xarray.backends import BackendEntrypoint


class SciverifyBackend(BackendEntrypoint):
    """Opens whatever `sciverify.read` does.

    Example:
        >>> folder = "examples/repair-task/reference/shock"
        >>> xr.open_dataset(folder, engine="sciverify", series="srtube.hst")["mass"].dims
        ('time',)
    """

    description = "Simulation output, as a file or a run's folder, read by sciverify"
    open_dataset_parameters = ("filename_or_obj", "drop_variables", "format", "series", "read")

    def open_dataset(
        self,
        filename_or_obj: Any,
        *,
        drop_variables: str | Iterable[str] | None = None,
        format: str | None = None,
        series: str | None = None,
        read: Mapping[str, Any] | None = None,
    ) -> xr.Dataset:
        from sciverify.api import reading

        run = reading.read(filename_or_obj, format, **(read or {}))
        return run.to_xarray(series).drop_vars(drop_variables or (), errors="ignore")

    def guess_can_open(self, filename_or_obj: Any) -> bool:
        """Only formats that no other engine reads."""
        return isinstance(filename_or_obj, str | os.PathLike) and str(filename_or_obj).endswith((".athdf", ".gkyl"))
