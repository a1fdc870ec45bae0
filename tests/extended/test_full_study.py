"""The study of examples/study at full size, with no network. tests/cli/job_b.py has the conditions."""

from job_b import CONDITIONS, Study


def test_2000_trials_through_20_kills(tmp_path):
    """One test, so that parallel workers do not each run the study."""
    study = Study(tmp_path, tasks=200).run(kills=20)
    for condition in CONDITIONS:
        condition(study)
