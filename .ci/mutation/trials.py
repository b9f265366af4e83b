"""Running collected tests in a forked process, with or without a mutant."""

from __future__ import annotations

import gc
import os
import pickle
import resource
import select
import shutil
import signal
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from difflib import SequenceMatcher
from pathlib import Path
from types import FunctionType
from typing import Any, NamedTuple, NoReturn

import coverage
import numba
import pytest
from mutants import Function, Mutant

_MEMORY_BYTES = 6 << 30
_PATIENCE_SECONDS = 300  # for a test that turns off its own alarm


class Baseline(NamedTuple):
    """What the tests do without a mutant. Only those that pass are listed."""

    seconds: dict[str, float]
    covering: dict[str, dict[int, list[str]]]
    modules: list[str]
    signatures: dict[tuple[str, str], list]
    sources: dict[str, str]

    def reaching(self, file: str, source: str) -> Iterator[tuple[int, list[str]]]:
        """The tests that reach each line of the file as it is now. An edited line takes those of the lines near it."""
        if covering := self.covering.get(file):
            edits = SequenceMatcher(None, self.sources[file].splitlines(), source.splitlines()).get_opcodes()
            for kind, old, old_end, new, new_end in edits:
                near = [test for line in range(old - 2, old_end + 4) for test in covering.get(line, ())]
                for line in range(new + 1, new_end + 1):
                    yield line, covering.get(line + old - new, []) if kind == "equal" else near


class Trials:
    """A pytest plugin. Each trial forks from the collected session, so it pays for no imports."""

    def __init__(self, package: Path, scratch: Path, compiled: Sequence[str]) -> None:
        self.package, self.scratch, self.compiled = package, scratch, compiled
        self.items: dict[str, pytest.Item] = {}
        self._functions: dict[tuple[str, str], list[FunctionType]] = defaultdict(list)
        self._on_failure: Callable[[str], None]

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo) -> None:
        if call.excinfo is not None and not call.excinfo.errisinstance(pytest.skip.Exception):
            self._on_failure(item.nodeid)

    def baseline(self, tests: Sequence[str], files: dict[str, str]) -> Baseline:
        def measure() -> Baseline:
            seconds, failed = {}, []
            self._on_failure = failed.append
            caches = [item for item in gc.get_objects() if type(item).__name__ == "_lru_cache_wrapper"]
            tracer = coverage.Coverage(data_file=None, include=[str(self.package / file) for file in files])
            tracer.start()
            for number, test in enumerate(tests):
                for cache in caches:
                    if getattr(cache, "__module__", "").startswith("sciverify"):
                        cache.cache_clear()
                tracer.switch_context(test)
                # The clock alone is too noisy on a busy machine, and processor time misses subprocesses.
                start = time.process_time() + time.monotonic() / 8
                self._run(test, tests[number + 1 :])
                seconds[test] = time.process_time() + time.monotonic() / 8 - start
            tracer.stop()
            covering = {file: tracer.get_data().contexts_by_lineno(str(self.package / file)) for file in files}
            passed = {test: cost for test, cost in seconds.items() if test not in failed}
            signatures = {place: kernel.signatures for place, kernel in _kernels().items()}
            return Baseline(passed, covering, list(sys.modules), signatures, files)

        return self._in_child(measure)

    def prepare(self, baselines: Sequence[Baseline]) -> None:
        """Load now what each trial would load, and note where the package's functions are."""
        for module in dict.fromkeys(module for baseline in baselines for module in baseline.modules):
            with suppress(Exception):
                __import__(module)
        for place, kernel in _kernels().items():
            for signature in {one for baseline in baselines for one in baseline.signatures.get(place, ())}:
                with suppress(Exception):  # a resumed run can remember signatures that a kernel no longer has
                    kernel.compile(signature)
        for item in gc.get_objects():
            if type(item) is FunctionType:
                self._functions[item.__code__.co_filename, item.__code__.co_qualname].append(item)
        gc.freeze()

    def first_failure(self, mutant: Mutant | None, tests: dict[str, float]) -> tuple[str, str | None]:
        """`caught` with the test that fails, `hung`, `crashed`, `survived` or `invalid`."""

        def run() -> tuple[str, None]:
            self._on_failure = lambda test: self._answer(("caught", test))
            if mutant is not None:
                try:
                    self._install(mutant.function, definition)
                except SyntaxError:
                    return "invalid", None
            for number, test in enumerate(order := list(tests)):
                limit = 10 * tests[test] + (20 if mutant and mutant.function.key in self.compiled else 2)
                signal.setitimer(signal.ITIMER_PROF, limit)
                signal.setitimer(signal.ITIMER_REAL, 10 * limit)
                self._run(test, order[number + 1 :])
            return "survived", None

        patience = _PATIENCE_SECONDS + 100 * sum(tests.values())
        if mutant is None:
            return self._in_child(run, patience)
        definition = mutant.definition()
        with _replaced(self.package / mutant.function.file, mutant.function.file_with(definition)):
            return self._in_child(run, patience)

    def _run(self, test: str, later: Sequence[str]) -> None:
        item = self.items[test]
        item.ihook.pytest_runtest_protocol(item=item, nextitem=self.items[later[0]] if later else None)

    def _install(self, function: Function, definition: str) -> None:
        """Swap the code inside the function, which reaches every importer and decorator that holds it."""
        path, (owner, _, name) = str(self.package / function.file), function.name.rpartition(".")
        original, *_ = loaded = self._functions[path, function.name]
        made: dict[str, Any] = {}
        exec(
            compile(f"class {owner}:\n{definition}" if owner else definition, path, "exec"), original.__globals__, made
        )
        changed = vars(made[owner])[name] if owner else made[name]
        for one in loaded:
            one.__code__, one.__defaults__ = changed.__code__, changed.__defaults__
            one.__kwdefaults__ = changed.__kwdefaults__
        if function.key in self.compiled:
            self._forget_kernels()

    def _forget_kernels(self) -> None:
        os.environ["NUMBA_CACHE_DIR"] = str(self.scratch / "numba")
        for (module, name), kernel in _kernels().items():
            setattr(sys.modules[module], name, numba.jit(**kernel.targetoptions)(kernel.py_func))

    def _in_child(self, work: Callable[[], Any], patience: float | None = None) -> Any:
        shutil.rmtree(self.scratch, ignore_errors=True)
        self.scratch.mkdir(exist_ok=True)
        sys.stdout.flush()
        if not (pid := os.fork()):
            os.setsid()
            for stream in (1, 2):
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
            resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY_BYTES, _MEMORY_BYTES))
            self._pid = os.getpid()
            try:
                self._answer(work())
            except BaseException as error:
                self._answer(RuntimeError(repr(error)))
        try:
            with open(os.pidfd_open(pid), "rb", buffering=0) as ending:
                if not select.select([ending], [], [], patience)[0]:
                    os.kill(pid, signal.SIGKILL)
            status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        finally:
            with suppress(ProcessLookupError):
                os.killpg(pid, signal.SIGKILL)
        if status or not (self.scratch / "answer").exists():
            return "hung" if -status in (signal.SIGPROF, signal.SIGALRM) else "crashed", None
        answer = pickle.loads((self.scratch / "answer").read_bytes())
        if isinstance(answer, Exception):
            raise answer
        return answer

    def _answer(self, answer: Any) -> NoReturn:
        try:
            if os.getpid() == self._pid:
                (self.scratch / "answer").write_bytes(pickle.dumps(answer))
        finally:
            os._exit(0)


def _kernels() -> dict[tuple[str, str], Any]:
    modules = {name: module for name, module in sys.modules.items() if name.startswith("sciverify.")}
    found = {(module, name): value for module in modules for name, value in vars(modules[module]).items()}
    return {place: value for place, value in found.items() if isinstance(value, numba.core.dispatcher.Dispatcher)}


@contextmanager
def _replaced(path: Path, source: str) -> Iterator[None]:
    """Subprocesses import from the disk. The original keeps its time, by which Python and Numba know their caches."""
    original = path.rename(path.with_suffix(".original"))
    path.write_text(source)
    os.utime(path, (0, 0))
    try:
        yield
    finally:
        path.unlink()
        original.rename(path)
