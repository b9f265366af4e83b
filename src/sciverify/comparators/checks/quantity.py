"""What a check sees: one field of the reference over its frames, and the way to its partners in another run."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Protocol, TypeVar, cast

import numpy as np

from sciverify.comparators.check import BLOCK
from sciverify.comparators.checks.extents import need_same_extent
from sciverify.comparators.checks.frames import Frames
from sciverify.comparators.checks.values import finite, limited, read
from sciverify.comparators.counterpart import Counterpart
from sciverify.comparators.ledger import Margins
from sciverify.comparators.matching import Mismatch, check_meaning, lacking_rows, match_cells, outcome_of
from sciverify.comparators.places import between
from sciverify.comparators.retile import in_grid_order
from sciverify.comparators.zones import Place, Zone
from sciverify.data.errors import ReadError, TaskError
from sciverify.data.field import Field
from sciverify.data.findings import Finding, Outcome
from sciverify.data.run import Frame, Run, Series, full_name
from sciverify.data.statistics import Statistic
from sciverify.tolerances.rubric import Range, Rubric, Rule


@dataclass(slots=True)
class Case:
    """What all the checks of one comparison share. `memory` is what a check keeps from one quantity to the next."""

    reference: Run
    candidate: Counterpart
    rubric: Rubric
    strict: bool
    margins: Margins
    notes: dict[str, None]
    memory: dict[Hashable, Any] = field(default_factory=dict)


class Part(NamedTuple):
    """One frame of a quantity, or a whole history. `field` has the order that `match_cells` puts a partner in.

    `clocked` says that no rule names the frame's times, so that they are left to the check.
    """

    place: Place
    field: Field
    zone: Zone
    clocked: bool

    @classmethod
    def of(cls, place: Place, name: str, zone: Zone, clocked: bool) -> Part:
        stored = place.frame.fields[name]
        plain = stored.layout is not None and stored.layout.complete and not stored.layout.max_level
        return cls(place.of(name), in_grid_order(stored) if plain else stored, zone, clocked)

    @property
    def frames(self) -> Frames:
        """Its frame, or its rows of a history."""
        times = self.place.times(self.field)
        if self.field.rows is None:
            return Frames(np.array([self.place.key]), times)
        return Frames(self.field.rows, times)[slice(None) if self.zone.rows is None else self.zone.rows]

    def selected(self, field: Field | None = None) -> np.ndarray | None:
        """Which stored values the rule covers, if not all."""
        field = field or self.field
        select = self.zone.selector(field)
        starts = range(0, field.size, BLOCK)
        return select and np.concatenate([select(start, min(start + BLOCK, field.size)) for start in starts])


class _Framed(Protocol):
    @property
    def frames(self) -> Frames: ...


_Piece = TypeVar("_Piece", bound=_Framed)


class Verdict(NamedTuple):
    """`message` says what is wrong, if one of the statistics has failed."""

    statistics: Sequence[Statistic]
    message: str
    cells: int


@dataclass
class Quantity:
    """One field under one rule.

    Attributes:
        alpha: Its share of the case's false-reject rate.
        weakness: Set by a test of rare events: why it could not reject a run without any, or "" if it could.
    """

    case: Case
    series: Series
    name: str
    rule: Rule
    parts: list[Part] = field(default_factory=list)
    alpha: float = 0.0
    weakness: str | None = None

    @property
    def check(self) -> str:
        return self.rule.check or ""

    @property
    def options(self) -> Mapping[str, Any]:
        return self.rule.options

    @property
    def label(self) -> str:
        return full_name(self.series.name, self.name) or "the array"

    @cached_property
    def frames(self) -> Frames:
        """Each frame, or row, that the rule covers."""
        with self.blaming_task():
            frames = Frames.joined([part.frames for part in self.parts])
        if (known := np.isfinite(frames.times)).any() and not known.all():
            raise self.error("some of the reference's times are missing, NaN or infinite")
        return frames

    @cached_property
    def times(self) -> np.ndarray:
        """The frames' times, or their keys if the reference has none."""
        frames = self.frames
        return frames.times if np.isfinite(frames.times).all() else np.nan_to_num(frames.keys.astype(float))

    def during(self, ends: Range) -> np.ndarray:
        """Which of its frames lie in this range of times."""
        if not np.isfinite(self.frames.times).all():
            return between(self.times, ends)
        rows = [... if part.field.rows is None or part.zone.rows is None else part.zone.rows for part in self.parts]
        return np.concatenate(
            [part.place.during(part.field, ends)[own] for part, own in zip(self.parts, rows, strict=True)]
        )

    def error(self, problem: str) -> TaskError:
        return TaskError(f"check = {self.check!r} cannot judge {self.label}: {problem}")

    @contextmanager
    def blaming_task(self, whose: str = "the reference") -> Iterator[None]:
        """What would fail a candidate is a fault of the task in one of its own runs."""
        try:
            yield
        except (Mismatch, ReadError) as fault:
            raise self.error(f"in {whose}, {str(fault).replace('the candidate', 'that run')}") from fault

    def need_whole_fields(self) -> None:
        if any(part.zone.selector(part.field) is not None for part in self.parts):
            raise self.error("this check takes whole fields, but the rules leave it only a part")

    def need_one_course(self) -> None:
        """For a check that follows it through time."""
        if len(self.parts) > 1 and any(part.field.rows is not None for part in self.parts):
            raise self.error("it has a history in each of several files; give each file a rule of its own")
        if not (np.diff(self.times) >= 0).all():
            raise self.error("in the reference, the times do not increase")

    def ours(self, part: Part) -> tuple[np.ndarray, np.ndarray | None]:
        """The reference's values, which must be finite where the rule covers them, and which stand for no data."""
        with self.blaming_task():
            return finite(part.field, part.selected())

    def frame(self, part: Part, run: Counterpart | None = None) -> Frame:
        """The partner of this part's frame in the candidate, or in another run."""
        return (run or self.case.candidate).frame(self.series, part.place.key, part.place.frame, keep=True)

    def field_in(self, frame: Frame, part: Part, name: str | None = None, run: Counterpart | None = None) -> Field:
        """This quantity, or another field of the reference, in a frame of another run. Raises Mismatch."""
        wanted, run = self.name if name is None else name, run or self.case.candidate
        theirs = frame.fields.get(wanted) or run.fields(frame, part.place.frame, part.place.series).get(wanted)
        if theirs is None:
            raise Mismatch(Outcome.MISSING, f"the candidate lacks {'this field' if name is None else repr(name)}")
        if name is None and (_is_refined(part.field) or _is_refined(theirs)):
            need_same_extent(limited(theirs, part.field), frame, part.field, part.place.frame)
        return part.place.turn(wanted, theirs)

    def time_in(self, frame: Frame, part: Part, run: Counterpart | None = None) -> np.ndarray | None:
        """The time of a frame of another run, or of its rows. None if the reference has none."""
        ours, name = part.place.frame, part.place.clock
        if name is None or not math.isfinite(part.place.times(part.field)[0]):
            return None
        clock = self.field_in(frame, part, name, run)
        try:
            check_meaning(clock, ours.fields[name])
        except Mismatch as error:
            raise Mismatch(error.outcome, f"in its times, {error}") from error
        times, absent = read(limited(clock, ours.fields[name]))
        if absent is not None or times.dtype.kind == "c" or (part.field.rows is None and not len(times)):
            raise Mismatch(Outcome.WRONG_TIME, "its times are missing, or are not real numbers")
        return times.astype(float)

    def partner(self, part: Part, run: Counterpart | None = None) -> Field:
        """The field that answers to this part. Its frame must have been written at about the same time."""
        frame = self.frame(part, run)
        theirs = self.field_in(frame, part, run=run)
        if part.field.rows is None and (times := self.time_in(frame, part, run)) is not None:
            ours = float(part.frames.times[0])
            if not abs(times[0] - ours) <= self.slack(ours):
                raise Mismatch(Outcome.WRONG_TIME, f"its time is {times[0]:.6g}; the reference has {ours:.6g}")
        return theirs

    def slack(self, time: float) -> float:
        """How far from this time a partner may be written: half a step, and at most a tenth of the run."""
        times = self.times
        if len(times) == 1:
            return abs(time) / 10
        place = int(np.searchsorted(times, time))
        near = np.diff(times[max(place - 2, 0) : place + 2])
        return min(float(near.max()) / 2, float(np.ptp(times)) / 10)

    def cells_of(self, part: Part, theirs: Field) -> Field:
        """A partner with exactly this part's cells, in their order."""
        pair = match_cells(theirs, part.field)
        if (lost := pair.lost(part.zone.rows)) is not None:
            raise lacking_rows(lost)
        return pair.candidate

    def fault(self, fault: Mismatch | ReadError, frames: Frames | None = None) -> Finding:
        """A failure that is not about the check's own numbers; by default, of all frames."""
        finding = Finding(outcome_of(fault), self.series.name, self.name, message=str(fault), check=self.check)
        return self._failed(finding, frames)

    def finding(self, verdict: Verdict, frames: Frames | None = None) -> Finding:
        """The check's own verdict. If it is a failure, then of these frames; by default, of all."""
        statistics = tuple(verdict.statistics)
        ratio = max((abs(one.candidate - one.reference) / one.bound for one in statistics if one.bound), default=None)
        place = self.series.name, self.name, verdict.cells
        finding = Finding(Outcome.PASSED, *place, error_over_bound=ratio, check=self.check, statistics=statistics)
        if all(one.passed for one in statistics):
            return finding
        return self._failed(replace(finding, outcome=Outcome.OUT_OF_BOUND, message=verdict.message), frames)

    def frame_by_frame(
        self, judge: Callable[[_Piece], Verdict], pieces: Iterable[_Piece] | None = None
    ) -> Iterator[Finding]:
        """Judge each part, or each of these pieces, apart. The finding shows the first that fails, or else the last."""
        verdicts, failed = [], []
        faults: dict[Outcome | None, tuple[Mismatch | ReadError, list[Frames]]] = {}
        for part in cast("list[_Piece]", self.parts) if pieces is None else pieces:
            try:
                verdicts.append(judge(part))
            except (Mismatch, ReadError) as fault:
                faults.setdefault(getattr(fault, "outcome", None), (fault, []))[1].append(part.frames)
            else:
                if not all(one.passed for one in verdicts[-1].statistics):
                    failed.append((verdicts[-1], part))
        yield from (self.fault(fault, Frames.joined(frames)) for fault, frames in faults.values())
        if verdicts:
            shown = (failed[0][0] if failed else verdicts[-1])._replace(cells=sum(one.cells for one in verdicts))
            yield self.finding(shown, Frames.joined([part.frames for _, part in failed]))

    def _failed(self, finding: Finding, frames: Frames | None) -> Finding:
        frames = self.frames if frames is None else frames
        return replace(finding, frames=tuple(dict.fromkeys(frames.keys.tolist())), time=frames.first_time)


def bounded(name: str, candidate: float, reference: float, bound: float) -> Statistic:
    candidate, reference, bound = float(candidate), float(reference), float(bound)
    return Statistic(name, abs(candidate - reference) <= bound < math.inf, candidate, reference, bound)


def verdict_of(statistics: Sequence[Statistic], cells: int) -> Verdict:
    """A verdict in the words of its gravest statistic."""
    failed = [one for one in statistics if not one.passed]
    worst = min(failed, key=lambda one: one.p_value or 0.0, default=None)
    if worst is None:
        return Verdict(statistics, "", cells)
    if worst.p_value is None:
        why = f"further than the bound of {worst.bound or 0:.3g}"
    else:
        why = f"p = {worst.p_value:.2g}, under the threshold of {worst.threshold:.2g}"
    name = f"the rate of {worst.rates[0].label}" if worst.rates else worst.name
    return Verdict(statistics, f"{name} is {worst.candidate:.6g}, against {worst.reference:.6g}: {why}", cells)


def _is_refined(field: Field) -> bool:
    return field.volumes is not None or (field.layout is not None and field.layout.max_level > 0)
