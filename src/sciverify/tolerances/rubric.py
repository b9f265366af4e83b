"""A rubric: the tolerances of one case."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any

from sciverify.data.field import Field, Role
from sciverify.data.patterns import has_wildcard
from sciverify.tolerances.tolerance import DEFAULT, EXACT, Tolerance

Range = tuple[float, float]
FALSE_REJECT_RATE = 1e-6


@dataclass(frozen=True, slots=True)
class Rule:
    """A tolerance for the fields that `match` names, or for part of them. All ranges include both ends.

    Attributes:
        tolerance: None keeps the rubric's default.
        skip: Leave these cells out.
        allow_nan: NaN in the reference is intended here; the candidate must have it in the same cells.
        frames: A range of frame keys. `times` is a range of the reference's times.
        region: Ranges of coordinates, by name. `index` has ranges of root-grid indices, by axis.
        required: Whether it is an error if the rule matches nothing.
        check: What judges these cells in place of the pointwise rule, given its `options`.
    """

    match: tuple[str, ...]
    tolerance: Tolerance | None = None
    skip: bool = False
    allow_nan: bool = False
    frames: Range | None = None
    times: Range | None = None
    region: Mapping[str, Range] = field(default_factory=dict)
    index: Mapping[str, Range] = field(default_factory=dict)
    reason: str = ""
    required: bool = True
    check: str | None = None
    options: Mapping[str, Any] = field(default_factory=dict)

    def patterns_naming(self, series: str, files: Sequence[str], name: str, role: Role) -> list[str]:
        """Those of the rule's patterns that name this field.

        A wildcard does not reach times, grids and solver details, so that loosening `*` cannot loosen them too.
        """
        if role is Role.VALUE:
            return [pattern for pattern in self.match if matches(pattern, series, files, name)]
        literal = [pattern for pattern in self.match if name in (pattern, pattern.rpartition("/")[2])]
        named = [pattern for pattern in literal if matches(pattern, series, (), name)]
        return named + self.patterns_covering(series, files) if self.skip else named

    def patterns_covering(self, series: str, files: Sequence[str]) -> list[str]:
        """Those that name every field of a frame, whatever the fields are called."""
        return [pattern for pattern in self.match if pattern == "*" or _matches_frame(pattern, series, files)]


@dataclass(frozen=True, slots=True)
class Rubric:
    """A default tolerance, then rules. For each cell the last rule that matches decides, but checks add up.

    Attributes:
        tolerance: None is the built-in default. `time` and `grid` are for frame times and coordinates.
        include: If given, only these fields or files are compared.
        reads: Pairs of a file pattern and how to read such files: `format`, and that format's options.
        false_reject_rate: How often all the statistical tests together may fail a correct run.
    """

    tolerance: Tolerance | None = None
    rules: tuple[Rule, ...] = ()
    time: Tolerance | None = None
    grid: Tolerance | None = None
    include: tuple[str, ...] = ()
    reads: tuple[tuple[str, Mapping[str, Any]], ...] = ()
    false_reject_rate: float = FALSE_REJECT_RATE

    def default_for(self, reference: Field, time_share: Callable[[float], float] = float) -> Tolerance:
        """The tolerance of a field that no rule gives one. `time_share` narrows what times inherit from the values."""
        role = reference.role
        chosen = self.time if role is Role.TIME else self.grid if role is Role.GRID else self.tolerance
        if chosen is not None:
            return chosen
        if reference.dtype.kind in "biu":
            return EXACT
        if role is Role.TIME and self.tolerance is not None:
            # An adaptive step follows the solution, so times are only as close as the values. Their units differ,
            # so atol does not carry over.
            share = max(self.tolerance.rtol, self.tolerance.stol)
            return replace(DEFAULT, rtol=max(DEFAULT.rtol, time_share(share))) if share > DEFAULT.rtol else DEFAULT
        return DEFAULT

    def narrowed(self, include: Sequence[str], exclude: Sequence[str]) -> Rubric:
        """This rubric for only some fields or files. Here a pattern such as `pickup*` also names whole series."""
        rules = [
            Rule((pattern, f"{pattern}/*"), skip=True, reason="excluded on request", required=False)
            for pattern in exclude
        ]
        return replace(self, rules=(*self.rules, *rules), include=tuple(include) or self.include)

    def input_digests(self) -> list[str]:
        """A digest of each file that the checks read, wherever it lies. What they hold is part of the task."""
        paths = [path for rule in self.rules for path in (*rule.options.get("members", ()), rule.options.get("model"))]
        if not any(paths):
            return []
        from sciverify.tolerances.check_options import digests

        return [digest for path in paths if path for digest in digests(path)]

    @property
    def patterns(self) -> list[str]:
        """Every pattern that asks for something to be compared. They can name files that are otherwise left out."""
        return [*self.include, *(pattern for rule in self.rules if not rule.skip for pattern in rule.match)]


def matches(pattern: str, series: str, files: Sequence[str], name: str) -> bool:
    """Whether a pattern names this field: by itself, as `series/field`, or through its series or file."""
    return (
        _glob(name, pattern)
        or ("/" in pattern and _glob(f"{series}/{name}", pattern))
        or _matches_frame(pattern, series, files)
    )


def _matches_frame(pattern: str, series: str, files: Sequence[str]) -> bool:
    # `B*` must mean Bcc1 and not every field of `Blast.out1`, so a wildcard needs a dot or a slash to name a series.
    if "." not in pattern and "/" not in pattern and has_wildcard(pattern):
        return False
    return _matches_any_path(pattern, (series, *files))


@lru_cache(maxsize=256)
def _matches_any_path(pattern: str, paths: tuple[str, ...]) -> bool:
    forms = {pattern, pattern.removesuffix("/*")}
    return any(_glob(path, form) or _glob(path.rpartition("/")[2], form) for path in paths for form in forms)


def _glob(name: str, pattern: str) -> bool:
    return name == pattern or (has_wildcard(pattern) and fnmatchcase(name, pattern))
