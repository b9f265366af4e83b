"""The floor: what the unfixed build earns, and so what a repair must beat."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from numbers import Real
from typing import Any

from sciverify.data.errors import TaskError
from sciverify.data.storage import write_atomically

VERSION = 1


def normalize_reward(reward: float, floor: float) -> float:
    """The share of the room above the floor that a reward has gained: `max(0, (reward - floor) / (1 - floor))`.

    It is exactly 0 at the floor and exactly 1 at a reward of 1. Raises TaskError unless `0 <= floor < 1` and
    `0 <= reward <= 1`.

    Example:
        >>> normalize_reward(0.625, 0.25)
        0.5
    """
    floor = checked_floor(floor)
    if isinstance(reward, bool) or not isinstance(reward, Real) or not 0 <= reward <= 1:
        raise TaskError(f"reward={reward!r} is not a number from 0 to 1")
    return max(0.0, (float(reward) - floor) / (1 - floor))


def checked_floor(floor: Any) -> float:
    if isinstance(floor, bool) or not isinstance(floor, Real):
        raise TaskError(f"floor={floor!r} is not a number; use 0 <= floor < 1")
    if not 0 <= floor < 1:  # type: ignore[operator]
        problem = "leaves no room for reward" if floor == 1 else "is out of range"
        raise TaskError(f"floor={floor!r} {problem}; use 0 <= floor < 1")
    return float(floor)


@dataclass(frozen=True)
class Floor:
    """A floor and what it was measured under: the profile, each rubric's fingerprint, the weights and digit credit.

    `straw_status` and `per_check` are ScienceIDE's: how the unfixed build's run went, and its scores by reward key.

    Example:
        >>> Floor(0.25).floor
        0.25
    """

    floor: float
    profile: str | None = None
    rubrics: Mapping[str, str] | None = None
    scores: Mapping[str, float] | None = None
    straw_status: str | None = None
    per_check: Mapping[str, float] | None = None
    weights: Mapping[str, float] | None = None
    digit_credit: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "floor", checked_floor(self.floor))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Floor:
        """Read a floor file. One that records nothing but its `floor` is taken as it is."""
        try:
            with open(path, encoding="utf-8-sig") as stream:
                record = json.load(stream)
            if not isinstance(record, dict) or "floor" not in record:
                raise TaskError('it is not a JSON object with the key "floor"; write it with `sciverify floor`')
            if record.get("version", VERSION) != VERSION:
                raise TaskError(f"it has version {record['version']!r}, which this release cannot read")
            if not isinstance(record.get("rubrics"), dict | None):
                raise TaskError('its "rubrics" are not an object')
            for key in ("profile", "straw_status"):
                if not isinstance(record.get(key), str | None):
                    raise TaskError(f'its "{key}" is not a string')
            return cls(**{field.name: record[field.name] for field in fields(cls) if field.name in record})
        except (OSError, ValueError, RecursionError, TaskError) as error:
            raise TaskError(
                f"the floor file {path} cannot be used: {getattr(error, 'strerror', None) or error}"
            ) from error

    def to_dict(self) -> dict[str, Any]:
        unused: tuple[str, ...] = () if self.straw_status is not None else ("straw_status", "per_check")
        unused += () if self.weights or self.digit_credit else ("weights", "digit_credit")
        return {"version": VERSION} | {key: value for key, value in asdict(self).items() if key not in unused}

    def save(self, path: str | os.PathLike[str]) -> None:
        write_atomically(path, json.dumps(self.to_dict(), indent=1) + "\n")

    def check_applies(
        self,
        profile: str,
        rubrics: Mapping[str, str],
        weights: Mapping[str, float] | None = None,
        digit_credit: bool = False,
    ) -> None:
        """Raise TaskError if the floor was measured under other terms."""
        if self.profile not in (None, profile):
            change = f"under the profile {self.profile}, not {profile}"
        elif self.weights != weights:
            change = f"with the weights {self.weights or 'all equal'}, not {weights or 'all equal'}"
        elif self.digit_credit != digit_credit:
            change = f"{'with' if self.digit_credit else 'without'} digit credit"
        elif self.rubrics is None or self.rubrics == rubrics:
            return
        elif self.rubrics.keys() != rubrics.keys():
            change = f"on the cases {', '.join(self.rubrics)}, not {', '.join(rubrics)}"
        else:
            change = (
                f"under another rubric for {', '.join(case for case in rubrics if rubrics[case] != self.rubrics[case])}"
            )
        raise TaskError(f"the floor was measured {change}; measure it again with `sciverify floor`")
