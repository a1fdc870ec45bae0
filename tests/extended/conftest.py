"""Fixtures for the tests that run real agent CLIs. harness.py says how to use them."""

import os
import sys
import tempfile
from pathlib import Path

import pytest

sys.path += [str(Path(__file__).resolve().parents[1] / folder) for folder in ("cli", "mock")]
pytest.register_assert_rewrite("harness", "job_b", "support", "workspaces")


@pytest.fixture(scope="session", autouse=True)
def isolation():
    from harness import is_isolated

    if not is_isolated():
        pytest.exit("real CLIs run only under tests/extended/isolate: use `make extended`", returncode=2)


@pytest.fixture
def project(tmp_path):
    """An empty project with a HOME of its own."""
    from support import Project

    return Project(tmp_path)


@pytest.fixture
def who():
    """Who runs fleetrun in a `housed_project`, "root" or "ordinary", unless it is a test's parameter."""
    return os.environ.get("TESTS_USER", "root")


@pytest.fixture
def housed_project(who):
    """An empty project whose HOME is not in /tmp, as a real one is not."""
    from harness import HousedProject
    from support import REPOSITORY

    with (
        tempfile.TemporaryDirectory(prefix="extended-test-") as folder,
        tempfile.TemporaryDirectory(prefix="extended-test-", dir=REPOSITORY / "build") as home,
    ):
        yield HousedProject(Path(folder), Path(home), who)


@pytest.fixture
def model(tmp_path):
    """A mock model that takes only the harness's key."""
    from harness import KEY, installed
    from mock_model import MockModel

    with MockModel(tmp_path, key=KEY, node=installed("node")) as started:
        yield started


@pytest.fixture(params=["claude", "codex", "gemini", "opencode", "dsh"])
def cli(request, project, model):
    """Each CLI, on the project's PATH and pointed at the mock model."""
    from harness import CLIS

    return CLIS[request.param](project, model.url)


@pytest.fixture(params=["overlay", "copy"])
def backend(request):
    """A value for the node key `workspace`: each that this machine gives."""
    from workspaces import require_backend

    require_backend(request.param)
    return request.param
