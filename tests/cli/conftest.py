"""Fixtures for the tests that go through the binary. The tools themselves are in support.py."""

import pytest

pytest.register_assert_rewrite("support")


@pytest.fixture
def project(tmp_path):
    """An empty project with a HOME of its own."""
    from support import Project

    return Project(tmp_path)
