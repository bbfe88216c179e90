import contextlib
import os

import pytest

from guest import guest  # noqa: F401
from support import Background, Cgroup


@pytest.fixture
def start():
    """Starts background processes, and ends those still running after the test."""
    with contextlib.ExitStack() as stack:
        yield lambda *words, **options: stack.enter_context(Background(*words, **options))


@pytest.fixture
def cgroup():
    """Ask for it before `start`, so that its processes end before it is removed."""
    with Cgroup(f"ringside-test-{os.getpid()}") as made:
        yield made


@pytest.fixture(params=["kernel", "user"])
def mode(request):
    """The words that choose where totals are computed."""
    return ["--aggregate", request.param]


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    """A skipped test has shown nothing, so in CI it is a failure."""
    report = (yield).get_result()
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"skipped: {report.longrepr}"
