"""What a check sees: one field of the reference over its frames, and the way to its partners in another run."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from sciverify.comparators.check import BLOCK, Check
from sciverify.comparators.counterpart import Counterpart
from sciverify.comparators.ledger import Ledger, Margins, frames_of
from sciverify.comparators.matching import Mismatch, match_cells
from sciverify.comparators.retile import in_grid_order
from sciverify.comparators.zones import Place, Zone
from sciverify.data.errors import ReadError, TaskError
from sciverify.data.field import Field
from sciverify.data.findings import Finding, Outcome, Statistic
from sciverify.data.run import Frame, Key, Run, Series, explain, full_name
from sciverify.data.special import Words
from sciverify.tolerances.rubric import Rubric, Rule

FROZEN = "it has stopped changing, or nearly, though the reference goes on"
_GROWTH, _ALLOWANCE = 16, 1 << 20
_SAME_TIME = 1e-5  # text may print only six digits
_APART = "which values belong together is not clear, so give each a rule of its own"


@dataclass(slots=True)
class Case:
    """What all the checks of one comparison share."""

    reference: Run
    candidate: Counterpart
    rubric: Rubric
    strict: bool
    margins: Margins
    notes: dict[str, None]


class Part(NamedTuple):
    """One frame of a quantity, or a whole history. `field` has the order that `match_cells` puts a partner in.

    `clocked` says that no rule names the frame's times, so that they are left to the check.
    """

    place: Place
    field: Field
    zone: Zone
    clocked: bool = False

    @classmethod
    def of(cls, place: Place, name: str, zone: Zone, clocked: bool = False) -> Part:
        stored = place.frame.fields[name]
        plain = stored.layout is not None and stored.layout.complete and not stored.layout.max_level
        return cls(place, in_grid_order(stored) if plain else stored, zone, clocked)

    @property
    def frames(self) -> list[tuple[Key, float]]:
        return frames_of(self.field, self.place.key, self.place.times(self.field), self.zone.rows)

    def selected(self, field: Field | None = None) -> np.ndarray | None:
        """Which stored values the rule covers, if not all."""
        field = field or self.field
        select = self.zone.selector(field)
        starts = range(0, field.size, BLOCK)
        return select and np.concatenate([select(start, min(start + BLOCK, field.size)) for start in starts])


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
    def frames(self) -> list[tuple[Key, float]]:
        """The key and the time of each frame, or row, that the rule covers."""
        with self.blaming_task():
            frames = [frame for part in self.parts for frame in part.frames]
        if len({math.isfinite(time) for _, time in frames}) > 1:
            raise self.error("some of the reference's times are missing, NaN or infinite")
        return frames

    @cached_property
    def times(self) -> np.ndarray:
        """The frames' times, or their keys if the reference has none."""
        times = np.array([time for _, time in self.frames])
        return times if np.isfinite(times).all() else np.array([key or 0 for key, _ in self.frames], float)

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

    def frame(self, part: Part, run: Counterpart | None = None) -> Frame:
        """The partner of this part's frame in the candidate, or in another run."""
        return (run or self.case.candidate).frame(self.series, part.place.key, part.place.frame, keep=True)

    def field_in(self, frame: Frame, part: Part, name: str | None = None, run: Counterpart | None = None) -> Field:
        """This quantity, or another field of the reference, in a frame of another run. Raises Mismatch."""
        found = (run or self.case.candidate).fields(frame, part.place.frame, part.place.series)
        theirs = found.get(self.name if name is None else name)
        if theirs is None:
            raise Mismatch(Outcome.MISSING, f"the candidate lacks {'this field' if name is None else repr(name)}")
        return theirs

    def time_in(self, frame: Frame, part: Part, run: Counterpart | None = None) -> np.ndarray | None:
        """The time of a frame of another run, or of its rows. None if the reference has none."""
        ours = part.place.frame
        if not math.isfinite(part.place.times(part.field)[0]):
            return None
        name = next(name for name, field in ours.fields.items() if field is ours.clock)
        clock = self.field_in(frame, part, name, run)
        if clock.units != ours.fields[name].units and None not in (clock.units, ours.fields[name].units):
            raise Mismatch(Outcome.WRONG_LABEL, f"its times are in {clock.units!r}, unlike the reference's")
        times, absent = read(limited(clock, ours.fields[name]))
        if absent is not None or times.dtype.kind == "c" or (part.field.rows is None and not len(times)):
            raise Mismatch(Outcome.WRONG_TIME, "its times are missing, or are not real numbers")
        return times.astype(float)

    def partner(self, part: Part, run: Counterpart | None = None) -> Field:
        """The field that answers to this part. Its frame must have been written at about the same time."""
        frame = self.frame(part, run)
        theirs = self.field_in(frame, part, run=run)
        if part.field.rows is None and (times := self.time_in(frame, part, run)) is not None:
            ours = part.frames[0][1]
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
        return min(float(near.max(initial=0.0)) / 2, float(np.ptp(times)) / 10)

    def cells_of(self, part: Part, theirs: Field) -> Field:
        """A partner with exactly this part's cells, in their order."""
        pair = match_cells(theirs, part.field)
        if (
            pair.found is not None
            and (lost := ~pair.found & (True if part.zone.rows is None else part.zone.rows)).any()
        ):
            raise Mismatch(Outcome.MISSING, f"the candidate lacks {lost.sum()} of the reference's {len(lost)} rows")
        return pair.candidate

    def fault(self, fault: Mismatch | ReadError, frames: Sequence[tuple[Key, float]] | None = None) -> Finding:
        """A failure that is not about the check's own numbers; by default, of all frames."""
        outcome = fault.outcome if isinstance(fault, Mismatch) else Outcome.UNREADABLE
        return self._failed(Finding(outcome, self.series.name, self.name, message=str(fault), check=self.check), frames)

    def finding(self, verdict: Verdict, frames: Sequence[tuple[Key, float]] | None = None) -> Finding:
        """The check's own verdict. If it is a failure, then of these frames; by default, of all."""
        statistics = tuple(verdict.statistics)
        finding = Finding(
            Outcome.PASSED, self.series.name, self.name, verdict.cells, check=self.check, statistics=statistics
        )
        ratios = [abs(one.candidate - one.reference) / one.bound for one in statistics if one.bound]
        finding = replace(finding, error_over_bound=max(ratios, default=None))
        if all(one.passed for one in statistics):
            return finding
        return self._failed(replace(finding, outcome=Outcome.OUT_OF_BOUND, message=verdict.message), frames)

    def frame_by_frame(self, judge: Callable[[Part], Verdict]) -> Iterator[Finding]:
        """Judge each part apart. The finding shows the first that fails, or else the last."""
        verdicts, failed = [], []
        faults: dict[Outcome | None, tuple[Mismatch | ReadError, list[tuple[Key, float]]]] = {}
        for part in self.parts:
            try:
                verdicts.append(judge(part))
            except (Mismatch, ReadError) as fault:
                faults.setdefault(getattr(fault, "outcome", None), (fault, []))[1].extend(part.frames)
            else:
                if not all(one.passed for one in verdicts[-1].statistics):
                    failed.append((verdicts[-1], part))
        yield from (self.fault(*fault) for fault in faults.values())
        if verdicts:
            shown = (failed[0][0] if failed else verdicts[-1])._replace(cells=sum(one.cells for one in verdicts))
            yield self.finding(shown, [frame for _, part in failed for frame in part.frames])

    def _failed(self, finding: Finding, frames: Sequence[tuple[Key, float]] | None) -> Finding:
        frames = self.frames if frames is None else frames
        time = frames[0][1] if frames and math.isfinite(frames[0][1]) else None
        return replace(finding, frames=tuple(key for key, _ in frames), time=time)


class Cellwise:
    """The pointwise rule, for checks that first rearrange the candidate."""

    def __init__(self, case: Case) -> None:
        self.ledger = Ledger(case.margins)

    def add(self, quantity: Quantity, part: Part, values: np.ndarray, absent: np.ndarray | None) -> None:
        """Hold the candidate's values, which are in the order of the part's field, to the rule's tolerance."""
        flat = Field.of(values if absent is None else np.ma.MaskedArray(values, absent))
        theirs = replace(part.field, dtype=flat.dtype, source=flat.source, mask=flat.mask, fills=())
        check = Check(theirs, part.field, part.zone.tolerance, part.zone.selector(part.field))
        self.ledger.add(part.place, quantity.name, check)

    def fail(self, quantity: Quantity, part: Part, fault: Mismatch | ReadError) -> None:
        """The reference's values count toward the scale all the same."""
        self.ledger.add(
            part.place, quantity.name, Check(None, part.field, part.zone.tolerance, part.zone.selector(part.field))
        )
        self.ledger.fault(part.place.series, quantity.name, quantity.fault(fault).outcome, str(fault), part.frames)

    def findings(self, check: str) -> list[Finding]:
        return [replace(finding, check=check) for finding in self.ledger.findings()]


def by_frame(
    quantities: Sequence[Quantity], kind: Callable[[Quantity, Part], Hashable]
) -> list[list[tuple[Quantity, Part]]]:
    """The parts of one kind that belong to one frame, in whichever files they lie."""
    kinds: dict[Hashable, dict[Key, list[tuple[Quantity, Part]]]] = defaultdict(lambda: defaultdict(list))
    for quantity in quantities:
        for part in quantity.parts:
            kinds[kind(quantity, part)][part.place.key].append((quantity, part))
    for frames in kinds.values():
        if None in frames and len(frames) > 1:
            numbered = next(group[0][0] for key, group in frames.items() if key is not None)
            raise frames[None][0][0].error(f"it is written once, but {numbered.label} in frames; {_APART}")
        for key, group in frames.items():
            times = [(one, part.frames[0][1]) for one, part in group if key is not None and part.field.rows is None]
            known = [(one, time) for one, time in times if math.isfinite(time)]
            for one, time in known:
                if not math.isclose(time, known[0][1], rel_tol=_SAME_TIME):
                    raise one.error(f"its frame {key} is at another time than that of {known[0][0].label}; {_APART}")
    return [group for frames in kinds.values() for group in frames.values()]


def beyond_floats(values: np.ndarray) -> np.ndarray:
    """Which values are integers that double precision may round."""
    if values.dtype.kind not in "iu" or values.dtype.itemsize < 8:
        return np.broadcast_to(False, values.shape)
    return (values > 2**53) | (values < -(2**53))


def as_floats(values: np.ndarray, counted: np.ndarray | np.bool_ | bool = True) -> np.ndarray:
    """In double precision. Raises Mismatch if that could round one of the counted values."""
    if (beyond := beyond_floats(values)).any() and (beyond & counted).any():
        raise Mismatch(Outcome.OUT_OF_BOUND, "it holds integers over 2**53, which this check would round")
    return values.astype(np.result_type(values, float), copy=False)


def read(field: Field) -> tuple[np.ndarray, np.ndarray | None]:
    """The stored values, and which of them stand for no data, if any do. Raises ReadError."""
    if isinstance(field, Words):
        raise ReadError("it holds text, not numbers")
    try:
        values = field.stored()
        if field.mask is None and not field.fills:
            return values, None
        mask = None if field.mask is None else replace(field, source=field.mask, dtype=np.dtype(bool)).stored()
        absent = field.no_data(values, mask)
    except TaskError:
        raise
    except Exception as error:
        raise ReadError(explain(error)) from error
    return values, absent if absent.any() else None


def finite(field: Field, selected: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray | None]:
    """As `read`, but raises Mismatch for a NaN or an infinity among the selected values."""
    values, absent = read(field)
    bad = ~np.isfinite(values) & (True if selected is None else selected) & (True if absent is None else ~absent)
    if bad.any():
        raise Mismatch(Outcome.NON_FINITE, f"{np.count_nonzero(bad)} of {bad.size} values are a NaN or infinity")
    return values, absent


def most_values(ours: Field) -> int:
    return _GROWTH * ours.size + _ALLOWANCE


def limited(theirs: Field, ours: Field) -> Field:
    """A field that need not have the reference's size, unless it is far larger."""
    if theirs.size > most_values(ours):
        raise Mismatch(Outcome.WRONG_SHAPE, f"it has {theirs.size} values, far more than the reference's {ours.size}")
    return theirs


def lengthened(theirs: Field, ours: Field) -> Field:
    """A partner whose first axis may have any length, with the reference's units and other axes."""
    if theirs.shape == ours.shape or not theirs.shape or not ours.shape:
        return match_cells(replace(theirs, rows=None), ours).candidate
    axis = theirs.axes.index(ours.axes[0]) if ours.axes and ours.axes[0] in theirs.axes else 0
    if sorted((*ours.shape[1:], theirs.shape[axis])) != sorted(theirs.shape):
        raise Mismatch(Outcome.WRONG_SHAPE, f"its shape is {theirs.shape}; the reference has {ours.shape}")
    like = replace(ours, shape=(theirs.shape[axis], *ours.shape[1:]), rows=None, layout=None)
    return match_cells(limited(theirs, ours), like).candidate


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
