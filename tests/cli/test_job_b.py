"""The study of examples/study, at a twentieth of its size. job_b.py has the conditions."""

import pytest

from job_b import CONDITIONS, Study


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return Study(tmp_path_factory.mktemp("study"), tasks=10).run(kills=4)


@pytest.mark.parametrize("condition", CONDITIONS, ids=lambda condition: condition.__name__)
def test_study(study, condition):
    condition(study)
