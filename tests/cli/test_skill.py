"""`fleetrun skill install`, always in the project's own HOME."""

import re
from pathlib import Path

import pytest
import yaml

from support import REPOSITORY

SKILL = (REPOSITORY / "runner/cli/SKILL.md").read_text()
FILE = "skills/fleetrun/SKILL.md"


@pytest.fixture
def home(project):
    return Path(project.env["HOME"])


def installed(folder):
    paths = folder.glob(f"*/{FILE}")
    return {path.parents[2].name for path in paths if path.is_file() and path.read_text() == SKILL}


def install(project, *arguments, **options):
    return project.fleetrun("skill", "install", *arguments, **options)


@pytest.mark.parametrize("present, arguments, expected", [
    ([], [], {".agents"}),
    ([".claude", ".gemini"], [], {".claude", ".gemini"}),
    ([".claude"], ["--client", "cursor", "--client", "codex"], {".cursor", ".codex"}),
    ([], ["--client", "all"], {".agents", ".claude", ".codex", ".cursor", ".gemini"}),
])
def test_for_the_user(project, home, present, arguments, expected):
    for name in present:
        (home / name).mkdir()
    assert install(project, *arguments).status == 0
    assert installed(home) == expected and not installed(project.root)
    assert install(project, *arguments).stdout.count("up to date") == len(expected)


def test_a_client_may_have_moved_its_folder(project, home):
    install(project, "--client", "codex", env={"CODEX_HOME": str(home / "moved")})
    assert installed(home) == {"moved"}


def test_for_the_project(project, home):
    project.write(".git/HEAD", "")
    project.write("sub/file", "")
    assert install(project, "--scope", "project", "--client", "all", cwd="sub").stdout.count("wrote") == 4
    assert installed(project.root) == {".agents", ".claude", ".cursor", ".gemini"} and not installed(home)


def test_it_overwrites_only_when_asked_and_follows_no_link(project, home):
    mine, link = project.write("mine", "mine"), home / ".gemini" / FILE
    link.parent.mkdir(parents=True)
    link.symlink_to(mine)
    refused = install(project, "--client", "all")
    assert refused.status == 1 and "--force" in refused.stderr and not installed(home)
    assert install(project, "--client", "all", "--force").status == 0
    assert len(installed(home)) == 5 and mine.read_text() == "mine"


@pytest.mark.parametrize("obstacle", [".gemini", f".gemini/{FILE}/file"])
def test_it_writes_nothing_if_something_is_in_the_way(project, home, obstacle):
    project.write(home / obstacle, "")
    assert install(project, "--client", "all", "--force").status == 1 and not installed(home)


@pytest.mark.parametrize("arguments", [["remove"], ["install", "--client", "x"], ["install", "--scope", "x"]])
def test_bad_usage(project, home, arguments):
    assert project.fleetrun("skill", *arguments).status == 2 and not installed(home)


def test_what_the_skill_says_is_so(project):
    assert yaml.safe_load(SKILL.split("---")[1])["name"] == "fleetrun"
    project.write("plan.yaml", re.search(r"```yaml\n(.*?)```", SKILL, re.S)[1])
    assert project.fleetrun("check", "plan.yaml").status == 0
    for command, rest in re.findall(r"`fleetrun (\w+)\b(?!\.)(.*?)`", SKILL):
        usage = project.fleetrun(command, "--help").stdout
        assert all(word in usage for word in [f"fleetrun {command}", *re.findall(r"--\w+", rest)])
