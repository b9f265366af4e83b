import asyncio
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import closing
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import pytest

import sciverify as sv
from sciverify.cli import main
from sciverify.integrations.batch import grade_batch
from sciverify.integrations.batch.episodes import MAX_LINE_BYTES, Index
from sciverify.integrations.batch.plan import Plan
from sciverify.integrations.batch.worker import Chunk, grade_chunk
from sciverify.integrations.tasks import TASK_KEYS

# A check that ends its process, or holds it at a known episode for as long as the test likes. The gate lies outside the
# candidate, which would score 0 if it changed while a worker was reading it.
TRAP = """
import contextlib, os, pathlib, time

def trap(run):
    if run.output.has("crash"):
        os.kill(os.getpid(), 9)
    gate = pathlib.Path(run.output.path).parent.with_suffix(".gate")
    with contextlib.suppress(FileNotFoundError):
        (gate / str(os.getpid())).touch()
        deadline = time.monotonic() + 300  # a failed test must leave no process behind
        while gate.is_dir() and time.monotonic() < deadline:
            time.sleep(0.01)
"""


@pytest.fixture
def episodes(example, task):
    tasks = [task, {**task, "cases": ["shock"], "floor": 0.25}, {"reference": task["reference"], "cases": ["gyre"]}]
    names = ["repaired", "unfixed", "absent", "reference"]
    return [{"id": f"e{n}", "candidate": str(example / names[n % 4]), **tasks[n % 3]} for n in range(24)]


@pytest.fixture
def trapped(example, tmp_path):
    """Makes an episode whose candidate is right, but has a folder that springs the trap."""
    (tmp_path / "trap.py").write_text(TRAP)
    (tmp_path / "trap.toml").write_text('version = 1\n[[check]]\nfunction = "trap.py:trap"\n')
    task = {"reference": str(example / "reference"), "profile": str(tmp_path / "trap.toml"), "cases": ["shock"]}

    def make(name, trigger):
        folder = shutil.copytree(example / "repaired", tmp_path / name)
        (spring := folder.with_suffix(".gate") if trigger == "gate" else folder / "shock" / trigger).mkdir()
        return {"id": name, "candidate": str(folder), **task}, spring

    return make


@pytest.fixture
def out(tmp_path):
    return tmp_path / "results.jsonl"


@pytest.fixture
def start(tmp_path):
    """Starts Python with some arguments, and kills what is left of it after the test."""
    processes = []

    def start(*arguments):
        processes.append(subprocess.Popen([sys.executable, *map(str, arguments)], cwd=tmp_path))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.wait()


def listed(episodes, folder):
    (folder / "episodes.jsonl").write_text("".join(json.dumps(episode) + "\n" for episode in episodes))
    return folder / "episodes.jsonl"


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def assert_as_serial(out, episodes):
    def serial(episode):
        settings = {key: episode[key] for key in TASK_KEYS if key in episode}
        return episode["id"], sv.Verifier(**settings).grade(episode["candidate"]).rewards

    found = [(result["id"], result.get("rewards")) for result in lines(out)]
    assert sorted(found, key=lambda pair: pair[0]) == sorted(map(serial, episodes), key=lambda pair: pair[0])


def until(condition):
    deadline = time.monotonic() + 120
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return value


def held_at(gate):
    return int(until(lambda: list(gate.iterdir()))[0].name)


def test_the_command_grades_and_summarises(episodes, out, tmp_path, capsys):
    assert main(["batch", str(listed(episodes, tmp_path)), "--out", str(out)]) == 0
    assert_as_serial(out, episodes)
    summary = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert summary[0] == ["24", "episodes:", "24", "graded,", "0", "errors"]
    assert ["floor=0.5", "8", "4", "0.625", "0.500", "0"] in [row[1:] for row in summary]
    assert ["gyre", "no", "output", "(2)", "8", "6", "0.750"] in summary


@pytest.mark.parametrize("make", [ThreadPoolExecutor, lambda n: ProcessPoolExecutor(n, get_context("spawn"))])
def test_any_executor_serves(episodes, out, make):
    with make(2) as executor:
        assert grade_batch(episodes, out, executor=executor).graded == 24
        assert executor.submit(int).result() == 0
    assert_as_serial(out, episodes)


def in_threads(episodes, out, **options):
    with ThreadPoolExecutor(2) as executor:
        return grade_batch(episodes, out, executor=executor, **options)


def test_bad_lines_and_tasks_stop_nothing(episodes, broken_task, out, tmp_path):
    good = episodes[0]
    faults = {
        b"{not json": "not one JSON object",
        b"\xff\xfe\xfd": "not one JSON object",
        b"[" * 100_000: "not one JSON object",
        b"[1]": "must be an object with an id",
        b'{"id": true}': "must be an object with an id",
        b'{"id": "%s"}' % (b"x" * 3 * MAX_LINE_BYTES): "longer than",
        json.dumps(good).encode(): "the id 'e0' is taken",
    }
    changes = [
        ({"rubric": "x"}, "the key 'rubric' is unknown"),
        ({"candidate": 3}, "its candidate must be"),
        ({"reference": None}, "no reference"),
        ({"cases": [1]}, "list of names"),
        ({"metadata": float("nan")}, "not one JSON object"),
        ({"metadata": json.loads("[" * 32 + "]" * 32)}, "nested more than 32 deep"),
        ({"floor": 1}, "no room for reward"),
        ({"profile": "none"}, "profile='none' is unknown"),
        (broken_task, "case gyre"),
    ]
    faults |= {json.dumps({**good, "id": n, **change}).encode(): cause for n, (change, cause) in enumerate(changes)}
    path = tmp_path / "episodes.jsonl"
    path.write_bytes(
        b"\r\n".join([b"\xef\xbb\xbf" + json.dumps(good).encode(), *faults, b"", json.dumps(episodes[1]).encode()])
    )
    for resumed in (0, len(faults) + 2):
        summary = in_threads(path, out)
        assert (summary.graded, summary.errors, summary.resumed) == (2, len(faults), resumed)
        errors = {result.get("line") or result["id"] + 9: result["error"] for result in lines(out) if "error" in result}
        assert len(lines(out)) == len(faults) + 2
        for line, cause in enumerate(faults.values(), 2):
            assert cause in errors[line]
    assert main(["batch", str(path), "--out", str(out)]) == 1


def test_relative_paths_metadata_and_absent_output(example, out, monkeypatch):
    monkeypatch.chdir(example)
    folders = [Path("repaired"), None, "", "a\0b"]
    episodes = [{"id": n, "candidate": one, "reference": "reference", "metadata": [n]} for n, one in enumerate(folders)]
    grade_batch(episodes, out, workers=1)
    found = [(result["rewards"]["reward"], result["metadata"]) for result in lines(out)]
    assert found == [(1, [0]), (0, [1]), (0, [2]), (0, [3])]


@pytest.mark.parametrize("cut", [1, 2, 150])
def test_a_line_cut_by_a_kill_is_neither_lost_nor_doubled(episodes, out, cut):
    in_threads(episodes[:4], out)
    out.write_bytes(out.read_bytes()[:-cut])
    assert in_threads(episodes[:6], out).resumed == (4 if cut == 1 else 3)
    assert_as_serial(out, episodes[:6])


def test_errors_are_graded_again_on_request_or_once_their_line_changes(episodes, example, out, tmp_path):
    episodes = [episodes[0], {**episodes[1], "reference": str(tmp_path / "later")}, {**episodes[2], "floor": 2}]
    assert in_threads(episodes, out).errors == 2
    shutil.copytree(example / "reference", tmp_path / "later")
    episodes[2]["floor"] = 0.5
    assert in_threads(episodes, out).errors == 1
    assert in_threads(episodes, out, retry_errors=True).resumed == 2
    assert_as_serial(out, episodes)


def test_a_stale_or_foreign_results_file_is_refused_untouched(episodes, out, tmp_path):
    in_threads(episodes[:1], out)
    with pytest.raises(sv.TaskError, match="another candidate or task"):
        in_threads([{**episodes[0], "candidate": episodes[1]["candidate"]}], out)
    for text, cause in [("notes", "not a batch result"), ('{"id": 1, "error": "", "version": 2}\n', "version 2")]:
        out.write_text(text)
        with pytest.raises(sv.TaskError, match=cause):
            in_threads(episodes, out)
        assert out.read_text() == text
    with pytest.raises(sv.TaskError, match="overwrite the episodes"):
        in_threads(out, out)


def test_a_lane_stays_with_its_task(episodes):
    with closing(Index(episodes)) as index:
        plan = Plan(index, index.waiting())
        jobs = []
        while job := plan.next_job(len(jobs) % 3, 3):
            jobs.append(job)
            plan.timed(job.episodes[0].task, 0.1)
    assert [len({episode.task for job in jobs[lane::3] for episode in job.episodes}) for lane in range(3)] == [1, 1, 1]
    assert sorted(episode.line for job in jobs for episode in job.episodes) == list(range(1, 25))
    assert len(jobs) < 24


def test_a_folder_that_only_the_driver_sees_is_an_error_and_not_a_zero(task):
    results, _ = grade_chunk(Chunk(json.dumps(task), [("/no/such/mount", True), ("/no/such/mount", False)], ""))
    assert "cannot see" in results[0]["error"]
    assert results[1]["rewards"]["reward"] == 0


def test_a_candidate_that_kills_workers_earns_nothing_and_harms_no_other(trapped, out):
    before, after = ([trapped(f"{name}{n}", "harmless")[0] for n in range(3)] for name in "ab")
    assert grade_batch([*before, trapped("bad", "crash")[0], *after], out, workers=1).errors == 0
    found = [(result["id"], result["rewards"]["reward"], "crashed" in result) for result in lines(out)]
    assert sorted(found) == [*((episode["id"], 1, False) for episode in before + after), ("bad", 0, True)]


def test_a_task_that_kills_workers_is_an_error(trapped, episodes, out):
    bad, _ = trapped("bad", "crash")
    summary = grade_batch([{**episodes[0], **bad, "reference": bad["candidate"]}, episodes[1]], out)
    assert (summary.graded, summary.errors) == (1, 1)
    assert "kills its worker even without a candidate" in str(summary)


def test_a_broken_executor_stops_the_batch_without_false_results(episodes, out):
    executor = ThreadPoolExecutor(initializer=sys.exit)
    with executor, pytest.raises(sv.SciverifyError, match="run the batch again"):
        grade_batch(episodes, out, executor=executor)
    assert lines(out) == []


@pytest.fixture(params=["local", "dask"])
def place(request, start, tmp_path):
    """The options that say where to grade: none, or a real scheduler with two workers on loopback.

    The second value starts one more worker. A local batch does that by itself.
    """
    if request.param == "local":
        return ["--workers", "2"], lambda: None
    pytest.importorskip("distributed")
    common = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    common += ["--scheduler-file", record := tmp_path / "scheduler.json"]
    start("-m", "distributed.cli.dask_scheduler", "--port", "0", *common)
    add_worker = partial(start, "-m", "distributed.cli.dask_worker", "--nthreads", "1", "--no-nanny", *common)
    for _ in range(2):
        add_worker()
    until(lambda: record.exists() and record.read_text().endswith("}"))
    return ["--scheduler", json.loads(record.read_text())["address"]], add_worker


def test_a_crash_costs_a_cluster_one_worker_and_no_other_result(episodes, trapped, place, out, tmp_path):
    path = listed([trapped("bad", "crash")[0], *episodes], tmp_path)
    assert main(["batch", str(path), "--out", str(out), *place[0]]) == 0
    [bad] = [result for result in lines(out) if "crashed" in result]
    assert (bad["id"], bad["rewards"]["reward"]) == ("bad", 0)
    out.write_text("".join(json.dumps(result) + "\n" for result in lines(out) if result != bad))
    assert_as_serial(out, episodes)


@pytest.mark.parametrize("place", ["dask"], indirect=True)
def test_a_worker_that_dies_just_after_its_reply_stops_nothing(episodes, place, out):
    import distributed

    killed = []

    class Client(distributed.Client):
        async def _gather(self, futures, *arguments, **options):
            replies = await super()._gather(futures, *arguments, **options)
            if not killed:
                killed.append(future := futures[0] if isinstance(futures, list) else futures)
                [holder] = (await self.scheduler.who_has(keys=[future.key]))[future.key]
                os.kill((await self._run(os.getpid, workers=[holder]))[holder], signal.SIGKILL)
                while future.status == "finished":
                    await asyncio.sleep(0.01)
            return replies

    with Client(place[0][1], set_as_default=False) as client:
        client.wait_for_workers(2)
        grade_batch(episodes[:4], out, scheduler=client)
    assert killed
    assert_as_serial(out, episodes[:4])


def test_killing_a_worker_and_then_the_driver_changes_no_result(episodes, trapped, place, start, out, tmp_path):
    (first, first_gate), (second, second_gate) = trapped("first", "gate"), trapped("second", "gate")
    first["floor"], second["floor"] = 0.1, 0.2
    episodes = [episodes[0], first, *episodes[1:]]
    episodes += [second, *({**second, "id": f"later{n}", "candidate": episodes[n]["candidate"]} for n in (0, 2, 3))]
    options, add_worker = place
    command = ["-m", "sciverify", "batch", listed(episodes, tmp_path), "--out", out, *options]
    driver = start(*command)

    os.kill(held_at(first_gate), signal.SIGKILL)
    first_gate.rename(tmp_path / "opened")
    add_worker()  # the survivor may be held at the second gate
    held_at(second_gate)
    until(lambda: '"first"' in out.read_text())
    with pytest.raises(sv.TaskError, match="another batch is writing"):
        grade_batch(episodes, out)
    driver.kill()
    driver.wait()
    earlier = out.read_text().rpartition("\n")[0]
    assert 0 < earlier.count("\n") < len(episodes) - 1
    second_gate.rename(tmp_path / "opened too")

    assert start(*command).wait(120) == 0
    assert out.read_text().startswith(earlier)
    assert_as_serial(out, episodes)
