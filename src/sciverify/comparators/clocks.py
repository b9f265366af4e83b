"""Which times date which history, in a file that holds several."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping

from sciverify.data.field import Field
from sciverify.data.patterns import groups_of


class Clocks:
    """Arrays of times, by name. They are `several` if they differ in their group or their axis."""

    def __init__(self, fields: Mapping[str, Field]) -> None:
        self.fields = fields
        self._groups: dict[str, list[str]] = defaultdict(list)
        for name in fields:
            self._groups[groups_of(name)[0]].append(name)
        self.several = len({(group, fields[name].axes) for group, names in self._groups.items() for name in names}) > 1

    def near(self, name: str, field: Field) -> Iterator[str]:
        """Those that may date this field: of its own groups, innermost first and on its first axis first; then any."""
        for group in groups_of(name):
            yield from sorted(self._groups.get(group, ()), key=lambda own: self.fields[own].axes != field.axes[:1])
        yield from self.fields

    def of(self, name: str, field: Field) -> str | None:
        """The nearest that is as long as the field's first axis."""
        return next((own for own in self.near(name, field) if self.fields[own].shape == field.shape[:1]), None)
