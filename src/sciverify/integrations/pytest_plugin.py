"""The `sciverify_baseline` fixture. Every pytest run imports this module, so it imports nothing else until used."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from sciverify.integrations.baselines import Baseline


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("sciverify").addoption(
        "--sciverify-update", action="store_true", help="replace the baselines of the tests that run"
    )
    parser.addini(
        "sciverify_baselines", "the folder for baselines, from the root; by default baselines/ beside each test file"
    )


@pytest.fixture
def sciverify_baseline(request: pytest.FixtureRequest) -> Iterator[Baseline]:
    """`.check(data)` compares arrays, a dataset or a run's folder with a stored baseline."""
    from sciverify.integrations.baselines import Baseline

    config, path = request.config, request.path
    folder = path.parent / "baselines" / path.stem
    if shared := config.getini("sciverify_baselines"):
        folder = config.rootpath / shared / path.relative_to(config.rootpath).with_suffix("")
    chain = request.node.listchain()
    test = ".".join(node.name for node in chain if isinstance(node, pytest.Class) or node is request.node)
    baseline = Baseline(folder, test, config.getoption("sciverify_update"))

    class FailAfterLastCheck:
        """Lets one run record all of a test's baselines. Other tests do not pay for the hook."""

        @pytest.hookimpl(wrapper=True)
        def pytest_runtest_call(self) -> Generator[None, None, None]:
            __tracebackhide__ = True
            yield
            _fail_if_recorded(baseline)

    config.pluginmanager.register(hook := FailAfterLastCheck())
    yield baseline
    config.pluginmanager.unregister(hook)
    _fail_if_recorded(baseline)


def _fail_if_recorded(baseline: Baseline) -> None:
    paths = "".join(f"\n  {path}" for path in baseline.recorded)
    baseline.recorded.clear()
    if paths:
        pytest.fail(f"There was no baseline. Review what was recorded, and run the test again:{paths}", pytrace=False)
