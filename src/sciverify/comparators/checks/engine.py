"""Gathering what the walk leaves to checks, and running them once the whole case is known."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from importlib import import_module

import numpy as np

from sciverify.comparators.checks.quantity import Case, Part, Quantity
from sciverify.comparators.matching import Mismatch
from sciverify.comparators.zones import Place, Zone
from sciverify.data.errors import ReadError
from sciverify.data.field import Field, Role
from sciverify.data.findings import Finding
from sciverify.data.run import Series
from sciverify.tolerances.check_options import KINDS

# Each module has a function named after the check, from a quantity to its findings. It reads the reference before
# the candidate, and may raise Mismatch for a candidate that fails in every frame.
_MODULES = {
    "invariants": ("drift", "reduce", "rate", "horizon"),
    "interpolation": ("interpolate",),
    "convergence": ("order",),
    "symmetries": ("sign", "phase"),
    "row_order": ("unordered",),
    "distributions": ("distribution", "histogram"),
    "ensembles": ("ensemble",),
    "shots": ("shots",),
    "error_rates": ("error_rate",),
}
# These take the list of all the quantities that their rule names.
_JOINT = ("order", "sign", "phase", "unordered", "ensemble", "error_rate")


class Checks:
    def __init__(self, case: Case) -> None:
        self.case = case
        self.by_rule: dict[int, dict[tuple[str, str], Quantity]] = defaultdict(dict)

    def take(self, series: Series, place: Place, zones: dict[str, list[Zone]]) -> dict[str, list[Zone]]:
        """Keep the zones of this frame that have a check. Gives those that are left to the pointwise rule."""
        fields, left = place.frame.fields, {}
        clocks = {name: place.of(name).clock for name in zones}
        zones = _with_row_labels(fields, zones, clocks)
        free = {name for name, own in zones.items() if any(zone.rule is None for zone in own)}
        for name, own in zones.items():
            for zone in own:
                if zone.rule is not None and zone.check:
                    quantities = self.by_rule[id(zone.rule)]
                    quantity = quantities.setdefault((series.name, name), Quantity(self.case, series, name, zone.rule))
                    quantity.parts.append(Part.of(place, name, zone, clocks[name] in free))
            left[name] = [zone for zone in own if not zone.check]
        values = [(fields[name], zone) for name, own in zones.items() for zone in own if _is_value(fields[name].role)]
        by_clock: dict[str | None, list[tuple[Field, Zone]]] = defaultdict(list)
        for name, own in zones.items():
            if _is_value(fields[name].role):
                by_clock[clocks[name]] += [(fields[name], zone) for zone in own if not _frees_time(fields[name], zone)]
        holding = [pair for pairs in by_clock.values() for pair in pairs]
        for name, own in left.items():
            field = fields[name]
            if field.role is Role.GRID and not holding and _frees_grid(field, values):
                left[name] = [zone for zone in own if zone.rule is not None]
            elif field.role is Role.TIME:
                near = holding if field.rows is None else by_clock.get(clocks[name], holding)
                dated = [zone for held, zone in near if field.rows is None or held.rows is not None]
                rows = [zone.rows for zone in dated if zone.rows is not None and field.rows is not None]
                if not dated:
                    left[name] = [zone for zone in own if zone.rule is not None]
                elif len(rows) == len(dated) and all(len(one) == field.size for one in rows):
                    left[name] = [zone if zone.rule else zone.within(np.any(rows, axis=0)) for zone in own]
        return {name: own for name, own in left.items() if own}

    @np.errstate(all="ignore")
    def findings(self, pointwise: list[Finding]) -> list[Finding]:
        """The pointwise rule's findings, then those of the checks."""
        groups = [list(quantities.values()) for quantities in self.by_rule.values()]
        tested = [quantity for group in groups for quantity in group if KINDS[quantity.check].statistical]
        for quantity in tested:
            quantity.alpha = self.case.rubric.false_reject_rate / len(tested)
        horizons = [one for group in groups for one in group if one.check == "horizon"]
        # A finding without a field is about missing frames, which must cost as much as wrong ones.
        by_field = {(one.series.name, name): one for one in horizons for name in ("", one.name)}
        findings = [_past_horizon(finding, by_field.get((finding.series, finding.field))) for finding in pointwise]
        for group in groups:
            if empty := [quantity for quantity in group if not quantity.frames]:
                raise empty[0].error("the reference has no rows")
            check = group[0].check
            module = next(module for module, checks in _MODULES.items() if check in checks)
            judge = getattr(import_module(f"{__package__}.{module}"), check)
            for together in [group] if check in _JOINT else [[quantity] for quantity in group]:
                try:
                    findings += list(judge(together if check in _JOINT else together[0]))
                except (Mismatch, ReadError) as fault:
                    findings += [quantity.fault(fault) for quantity in together]
            self._note_weakness(group)
        return findings

    def _note_weakness(self, group: list[Quantity]) -> None:
        """A task whose every test under a rule passes a sampler that does nothing is not fit to grade by."""
        weak = [quantity for quantity in group if quantity.weakness]
        if self.case.strict and weak and not any(quantity.weakness == "" for quantity in group):
            raise weak[0].error(f"{weak[0].weakness}; take more shots, or skip it")
        self.case.notes |= dict.fromkeys(f"{one.label}: {one.weakness}, so a pass says little" for one in weak)


def _frees_time(field: Field, zone: Zone) -> bool:
    """A history's times are left only to a check that looks at them."""
    if not zone.check:
        return False
    kind = KINDS[zone.check]
    return "time" in kind.frees and (field.rows is None or kind.over_time or zone.check == "distribution")


def _frees_grid(grid: Field, values: list[tuple[Field, Zone]]) -> bool:
    """An adaptive mesh follows the solution as an adaptive step does, and a sample's index is as long as the sample."""
    if any(field.layout is not None and field.layout.max_level for field, _ in values):
        return True
    if values and all(field.volumes is not None and _weighs_by_volume(zone) for field, zone in values):
        return True  # without a layout, only the grid ties cells to their places for the other checks
    samples = {one for one, zone in values if zone.check and "grid" in KINDS[zone.check].frees and len(one.shape) == 1}
    others = [field for field, _ in values if field.shape and field not in samples]
    return bool(samples) and all(grid.axes and one.axes and {*grid.axes}.isdisjoint(one.axes) for one in others)


def _weighs_by_volume(zone: Zone) -> bool:
    return bool(zone.check and zone.rule and "weights" in KINDS[zone.check].keys and "weights" not in zone.rule.options)


def _with_row_labels(
    fields: Mapping[str, Field], zones: dict[str, list[Zone]], clocks: Mapping[str, str | None]
) -> dict[str, list[Zone]]:
    """The times and coordinates of rows that may come in any order move with them, under their own tolerance."""
    values = [(name, zone) for name, own in zones.items() for zone in own if _is_value(fields[name].role)]
    if all(zone.check != "unordered" for _, zone in values):
        return zones
    zones = dict(zones)
    for name, own in zones.items():
        if _is_value(fields[name].role) or any(zone.check for zone in own):
            continue
        labelled = [
            zone
            for column, zone in values
            if _labels_rows(name, fields[name], fields[column])
            if fields[name].role is not Role.TIME or clocks[name] == clocks[column]
        ]
        if rules := {id(zone.rule): zone.rule for zone in labelled if zone.check == "unordered"}:
            also_in_place = len(own) > 1 or any(zone.check != "unordered" for zone in labelled)
            moved = [Zone(own[0].tolerance, rule=rule, check="unordered") for rule in rules.values()]
            zones[name] = moved + own * also_in_place
    return zones


def _labels_rows(name: str, label: Field, column: Field) -> bool:
    """A coordinate that is named after its axis only numbers the rows."""
    if label.shape[:1] != column.shape[:1]:
        return False
    if label.role is Role.TIME:
        return label.rows is not None and column.rows is not None
    return label.axes[:1] == column.axes[:1] and label.axes not in ((), (name.rpartition("/")[2],))


def _past_horizon(finding: Finding, quantity: Quantity | None) -> Finding:
    """Frames past a horizon are hardly judged, so they earn nothing once a frame before it has failed."""
    if quantity is None or finding.passed:
        return finding
    later = quantity.frames.keys[~quantity.during((-np.inf, quantity.options["until"]))].tolist()
    if finding.field != quantity.name and {*later}.issuperset(finding.frames):
        return finding
    return replace(finding, frames=tuple(dict.fromkeys([*finding.frames, *later])))


def _is_value(role: Role) -> bool:
    return role not in (Role.TIME, Role.GRID)
