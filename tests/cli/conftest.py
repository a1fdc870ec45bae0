"""Fixtures for the tests that go through the binary. The tools are in support.py and workspaces.py."""

import os
import re
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("job_b", "samples", "support", "workspaces")
# The tests name the modes of new files, and systems differ in their default.
os.umask(0o022)

REQUIRE_ALL = os.environ.get("TESTS_REQUIRE_ALL")
# What CI must have. A private mount needs the same namespaces as an overlay.
ESSENTIAL = re.compile("overlay|landlock|git-lfs|user namespace", re.IGNORECASE)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(call):
    """Under TESTS_REQUIRE_ALL, a test that skips for want of something essential fails."""
    report = (yield).get_result()
    if REQUIRE_ALL and report.skipped and ESSENTIAL.search(str(call.excinfo.value)):
        report.outcome = "failed"
        report.longrepr = f"TESTS_REQUIRE_ALL forbids this skip: {call.excinfo.value}"


def pytest_collection_modifyitems(items):
    """TESTS_ONE_IN=N keeps every Nth test, for builds that are too slow to run them all."""
    items[:] = items[:: int(os.environ.get("TESTS_ONE_IN", 1))]


@pytest.fixture
def project(tmp_path):
    """An empty project with a HOME of its own."""
    from support import Project

    return Project(tmp_path)


@pytest.fixture(params=["overlay", "copy"])
def backend(request):
    """A value for the node key `workspace`: each that this machine gives."""
    from workspaces import require_backend

    require_backend(request.param)
    return request.param


@pytest.fixture(params=["root", "ordinary"])
def anyones_project(request, backend):
    """An empty project in which fleetrun runs as root, and one in which it runs as an ordinary user."""
    from workspaces import project_of, require_backend

    require_backend(backend, request.param)
    with project_of(request.param) as made:
        yield made


@pytest.fixture
def outside():
    """An empty folder that workspaces may not write to unasked, so not one among the temporary folders."""
    from support import REPOSITORY

    temporary = {Path(name).resolve() for name in ("/tmp", "/var/tmp", tempfile.gettempdir())}
    for parent in (REPOSITORY / "build", Path.home().resolve()):
        if parent.is_dir() and temporary.isdisjoint([parent, *parent.parents]):
            with tempfile.TemporaryDirectory(prefix="workspace-test-", dir=parent) as folder:
                yield Path(folder)
            return
    pytest.skip("both the build and the home folder are among the temporary folders")
