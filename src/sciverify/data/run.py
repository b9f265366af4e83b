"""A run: what one simulation wrote, as series of frames."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from sciverify.data.errors import ReadError, SciverifyError, TaskError
from sciverify.data.field import Field, Role

if TYPE_CHECKING:
    import xarray

Key = int | None
"""What pairs two frames: an output number, an iteration or a row. None for output that is written once."""


class Frame(NamedTuple):
    """The fields written at one moment.

    `labels` are facts that two runs must share for their numbers to mean the same, such as the coordinate system.
    `damage` says why a history breaks off. A candidate keeps the rows before that; anywhere else it is an error.
    """

    fields: Mapping[str, Field]
    labels: Mapping[str, str] = {}
    damage: str | None = None

    @property
    def clock(self) -> Field | None:
        """The frame's time: its first field with that role."""
        return next((field for field in self.fields.values() if field.role is Role.TIME), None)


class Entry(NamedTuple):
    """A frame that has not been opened yet, and the files, named within the run, that hold it."""

    files: tuple[str, ...]
    loader: Callable[[], Frame]

    def load(self, allow_damage: bool = False) -> Frame:
        """Open the frame. Whatever a damaged file makes a parser raise comes out as ReadError."""
        try:
            frame = self.loader()
            if frame.damage is not None and not allow_damage:
                raise ReadError(frame.damage)
            return frame
        except SciverifyError:
            raise
        except Exception as error:
            raise ReadError(f"{span(self.files)}: {explain(error)}") from error


@dataclass(slots=True)
class Series:
    """One output stream, such as `blast.out1` or `T`.

    A history, whose frames are the rows of one table, has a single entry whose fields have `rows`.

    Attributes:
        entries: The frames in order.
        errors: Files of the series that could not even be assigned to a frame, each with the cause.
        superseded: Files whose every frame a later leg of the run wrote again.
        alias: Pairs two series whose names differ but which are the only one of their kind, such as two logs.
        terms: What the reader of a candidate must take from the reference, such as the width of a record.
    """

    name: str
    format: str
    entries: dict[Key, Entry]
    errors: dict[str, str] = field(default_factory=dict)
    superseded: list[str] = field(default_factory=list)
    alias: str | None = None
    terms: Mapping[str, Any] = field(default_factory=dict)

    @property
    def files(self) -> list[str]:
        return list(dict.fromkeys([*(name for entry in self.entries.values() for name in entry.files), *self.errors]))

    def frame(self, key: Key = None) -> Frame:
        """Open the frame with this key; by default the last."""
        return self.entries[next(reversed(self.entries)) if key is None else key].load()


@dataclass(slots=True)
class Run:
    """Everything that was found in a folder, a file or a set of arrays.

    Attributes:
        skipped: Files that no reader took, each with the reason.
        lone: Whether this is one file or array, whose own name should not matter when it is paired.
        error: Why there is nothing at all, for a candidate that is missing or cannot be listed.
        paths: Where each of its files lies, by name.
    """

    series: dict[str, Series]
    skipped: dict[str, str] = field(default_factory=dict)
    lone: bool = False
    error: str | None = None
    paths: Mapping[str, str] = field(default_factory=dict)

    def __getitem__(self, name: str) -> Series:
        return self.series[name]

    def to_xarray(self, series: str | None = None) -> xarray.Dataset:
        """The run, or one series of it, as a dataset whose values are read when they are used.

        Frames lie along `time`. Cells without data are NaN, and a refined mesh is given on its finest level. A name
        that two series use for different things gets the later series' name as a suffix.

        Example:
            >>> import sciverify
            >>> sciverify.read("examples/repair-task/reference/shock").to_xarray()["rho"].sizes
            Frozen({'time': 4, 'i': 128})
        """
        from sciverify.data.datasets import to_dataset

        if series is not None and series not in self.series:
            raise TaskError(f"series={series!r} is unknown; use one of {', '.join(self.series)}")
        return to_dataset(list(self.series.values()) if series is None else [self[series]], self.lone)


def with_loader(run: Run, load: Callable[[Series, Key, Entry], Frame]) -> Run:
    """The same run, with `load` in place of each entry's loader. It is given the entry as it was."""

    def entries(series: Series) -> dict[Key, Entry]:
        return {key: entry._replace(loader=partial(load, series, key, entry)) for key, entry in series.entries.items()}

    return replace(run, series={name: replace(series, entries=entries(series)) for name, series in run.series.items()})


def explain(error: Exception) -> str:
    """The cause of a parser's failure, in words."""
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    if isinstance(error, ValueError | OSError):
        return str(error)
    return f"the file is malformed ({type(error).__name__}: {error})"


def span(names: Sequence[str]) -> str:
    """A list of names, shortened to its ends."""
    return ", ".join(names) if len(names) <= 2 else f"{names[0]} ... {names[-1]}"


def full_name(series: str, field_name: str) -> str:
    """How reports name a field: `blast.out1/rho`, or just `T` for the field `T` of the series `T`."""
    if not field_name or series.rpartition("/")[2] == field_name:
        return series
    return f"{series}/{field_name}" if series else field_name
