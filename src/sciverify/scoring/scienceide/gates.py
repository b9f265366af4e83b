"""Gates: the markers and status records that admit a case to its comparison."""

from __future__ import annotations

import json
import os
import reprlib
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from sciverify.comparators.matching import Mismatch
from sciverify.data.access import Watch, read_bytes
from sciverify.data.errors import TaskError
from sciverify.data.findings import Outcome
from sciverify.data.storage import write_atomically
from sciverify.scoring.folder import Folder
from sciverify.scoring.profile import Profile, from_table

if TYPE_CHECKING:
    from sciverify.scoring.task import Case

MAX_RECORD_BYTES = 1 << 20
_EXPORT = {"source": "/logs/artifacts", "destination": "artifacts/logs/artifacts", "type": "directory", "status": "ok"}
_TIMED_OUT = 124


class Gate(NamedTuple):
    """A profile's `[gate]` table."""

    marker: str = ""
    status_file: str = ""
    manifest: str = ""
    names_case: bool = False
    require: Mapping[str, Any] = {}
    if_present: Mapping[str, Any] = {}
    forbid: Sequence[str] = ()
    exact_types: bool = True
    unrecorded: str = ""
    failed: str = ""
    failure_words: Sequence[str] = ()
    damage_words: Sequence[str] = ()


class Refusal(NamedTuple):
    """`label` stands in reports for the name of the rung."""

    cause: str
    label: str = ""
    outcome: Outcome = Outcome.NO_OUTPUT


def parse_gate(table: Any) -> Gate:
    gate = from_table(Gate, table, "[gate]")
    if not gate.status_file and table.keys() - {"marker"}:
        raise TaskError("[gate]: every key but marker needs a status_file to go with it")
    return gate


def read_json(folder: Folder, name: str) -> Any:
    return folder.read(name, lambda path: json.loads(read_bytes(path)), MAX_RECORD_BYTES)


def check_marker(profile: Profile, output: Folder) -> None:
    if marker := profile.gate.get("marker"):
        output.file(marker)


def mark_success(profile: Profile, candidate: str, reference: str, cases: Sequence[str]) -> None:
    """Write what a successful run leaves for the gate, and nothing else, into each case of a candidate."""
    gate = Gate(**profile.gate)
    for case in cases:
        if gate.status_file:
            write_atomically(
                os.path.join(candidate, case, gate.status_file), json.dumps({"check": case, **gate.require})
            )
        if gate.marker:
            with open(os.path.join(reference, case, gate.marker), encoding="utf-8", errors="replace") as marker:
                write_atomically(os.path.join(candidate, case, gate.marker), marker.read())


def admit(case: Case, candidate: str, watch: Watch) -> tuple[Folder | None, Refusal | None]:
    """The case's folder if it is to be compared, and why it cannot pass, if it cannot."""
    profile, gate = case.profile, Gate(**case.profile.gate)
    root = Folder(candidate, watch, profile.links != "none")
    try:
        root, listed = _manifest(gate, root) if gate.manifest else (root, None)
        records = _records(gate, root, case.name, listed) if gate.status_file else []
    except Mismatch as error:
        return None, Refusal(str(error), gate.unrecorded)
    refusal = next(filter(None, (_refusal(gate, record, profile.raw) for record in records)), None)
    if refusal is not None and refusal.outcome is Outcome.NO_OUTPUT:
        return None, refusal
    try:
        output = root.sub_folder(case.name, case.reference)
        check_marker(profile, output)
        if not output.links and case.contract is None:
            _refuse_links(output)
    except Mismatch as error:
        return None, Refusal(str(error))
    return output, refusal


def _refuse_links(output: Folder) -> None:
    waiting, count = [output], output.entry_count()
    while waiting:
        folder = waiting.pop()
        for name in folder.names(count):
            # Looking a folder up refuses a link of any kind.
            if os.path.islink(path := os.path.join(folder.path, name)) or os.path.isdir(path):
                waiting.append(folder.sub_folder(name))


def _manifest(gate: Gate, root: Folder) -> tuple[Folder, list[Any] | None]:
    """The root inside any export wrapper, and the records that its manifest lists."""
    if not root.links and os.path.islink(root.path):
        raise Mismatch(Outcome.UNREADABLE, "the candidate is a link, which this profile does not follow")
    for wrapped in (False, True):
        if not root.has(gate.manifest):
            return root, None
        items = read_json(root, gate.manifest)
        if not (isinstance(items, list) and items and isinstance(items[0], dict) and "source" in items[0]):
            break
        complete = all(
            isinstance(item, dict) and all(isinstance(item.get(key), str) for key in _EXPORT) for item in items
        )
        export = {item["source"]: item for item in items}.get(_EXPORT["source"], {}) if complete else {}
        if wrapped or any(export.get(key) != value for key, value in _EXPORT.items()):
            raise Mismatch(Outcome.UNREADABLE, f"{gate.manifest}: not one complete export of {_EXPORT['source']}")
        root = root.sub_folder("logs/artifacts")
    records = items.get("checks") if isinstance(items, dict) else items
    if not isinstance(records, list) or not all(map(_is_record, records)):
        raise Mismatch(Outcome.UNREADABLE, f"{gate.manifest}: not a list of records that each name a check")
    return root, records


def _is_record(record: Any) -> bool:
    return isinstance(record, dict) and isinstance(record.get("check"), str) and record["check"] != ""


def _records(gate: Gate, root: Folder, case: str, listed: list[Any] | None) -> list[Mapping[str, Any]]:
    """All that the candidate says of this run. A manifest cannot overrule the run's own status file."""

    def last_in(records: list[Any]) -> list[Any]:
        mine = [one for one in records if isinstance(one, dict) and (not gate.names_case or one.get("check") == case)]
        return mine[-1:]

    name, own = f"{case}/{gate.status_file}", []
    if listed is None or root.has(name):
        content = read_json(root, name)
        own = last_in(content if gate.manifest and isinstance(content, list) else [content])
    if not (own if listed is None else last_in(listed)):
        raise Mismatch(Outcome.MISSING, f"{name if listed is None else gate.manifest} has no record of this run")
    return [*last_in(listed or []), *own]


def _refusal(gate: Gate, record: Mapping[str, Any], raw: bool) -> Refusal | None:
    wanted = {**{key: value for key, value in gate.if_present.items() if key in record}, **gate.require}
    wrong = [
        key
        for key, value in wanted.items()
        if record.get(key) != value or (gate.exact_types and type(record[key]) is not type(value))
    ] + [key for key in gate.forbid if key in record]
    if not wrong:
        return None
    said = ", ".join(f"{key} is {reprlib.repr(record[key])}" if key in record else f"no {key}" for key in wrong)
    cause, word, code = f"the run's record says: {said}", record.get("status"), record.get("exit")
    if word in gate.damage_words:
        return Refusal(cause, outcome=Outcome.UNREADABLE)
    # An unfixed build may well crash, so measuring a floor does not report that as a fault.
    crashed = word == "failed" and record.get("build") == "ok" and type(code) is int and code not in (0, _TIMED_OUT)
    if raw and crashed and not any(key in record for key in gate.forbid):
        return Refusal(cause)
    return Refusal(cause, word if word in gate.failure_words else gate.failed)  # type: ignore[arg-type]
