"""What a job can leave behind outside the project, and what it can read there. All secrets are made up."""

import os
import socket
import tempfile
import uuid
from pathlib import Path

import pytest
from changes import check, task_plan
from support import missing
from workspaces import require


@pytest.fixture(autouse=True)
def protections():
    require("private", "processes")


def with_policy(plan, **policy):
    plan["fleet"]["policy"] = {"writable": [], **policy}
    return plan


def put(home, name, text):
    path = Path(home) / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


@pytest.mark.parametrize("folder", ["/tmp", "/var/tmp", "/dev/shm"])
def test_a_temporary_folder_is_private_and_keeps_what_was_there(anyones_project, backend, folder):
    left = f"{folder}/{uuid.uuid4().hex}"
    with tempfile.NamedTemporaryFile("w", dir=folder) as old:
        os.chmod(old.name, 0o644)
        verify = [check(f"test -e {old.name}; test ! -e {left}; touch {left}"), {"file": left}]
        plan = task_plan(anyones_project, backend, f"test -e {old.name}; touch {left} a", verify=verify)
        assert (anyones_project.run(with_policy(plan)).status, Path(left).exists()) == (0, False)


def test_a_job_runs_though_the_name_of_our_temporary_folder_is_taken(project):
    taken = put(project.root.with_name("tmp"), f"fleetrun-tmp{os.geteuid()}", "")
    assert project.run(task_plan(project, "auto", "mktemp"), env={"TMPDIR": str(taken.parent)}).status == 0


def test_a_cache_is_warm_and_private(project, backend, outside):
    warm = put(outside, ".cache/tool/warm", "old")
    verify = [check("grep -x old ~/.cache/tool/warm")]
    steps = "grep old ~/.cache/tool/warm; echo new > ~/.cache/tool/warm"
    plan = task_plan(project, backend, steps, verify=verify)
    assert (project.run(with_policy(plan), env={"HOME": str(outside)}).status, warm.read_text()) == (0, "old")


def test_a_job_sees_only_its_own_processes(anyones_project, backend):
    steps = f"test ! -e /proc/{os.getpid()}; test $(ls -d /proc/[0-9]* | wc -l) -lt 8"
    assert anyones_project.run(task_plan(anyones_project, backend, steps)).status == 0


def test_a_copy_is_at_the_projects_own_path(anyones_project):
    project = anyones_project
    project.write("a", "old\n")
    verify = [check(f"test $(pwd -P) = {project.root}; grep -x new {project.root}/a")]
    assert project.run(task_plan(project, "copy", "echo new > a", verify=verify)).status == 0


STORES = [".ssh/id_ed25519", ".aws/credentials", ".netrc", ".config/gh/hosts.yml", ".codex/auth.json"]


@pytest.mark.parametrize("store", STORES)
def test_a_credential_is_out_of_reach_unless_the_policy_lists_it(anyones_project, backend, store):
    project = anyones_project
    path = put(project.env["HOME"], store, "made-up\n")
    plan = task_plan(project, backend, f"cat {path} || true", verify=[check(f"grep made-up {path}")])
    denied = project.run(with_policy(plan))
    assert denied.error() == "VERIFY_FAILED" and "made-up" not in denied.node["output"]
    assert project.run(with_policy(plan, readable=[f"~/{store}"])).output() == "made-up"


def test_a_plain_command_keeps_its_credentials_on_a_change_that_has_not_landed(project):
    put(project.env["HOME"], ".netrc", "made-up\n")
    plan = task_plan(project, "auto", "touch a")
    plan["nodes"]["push"] = check("test -e a; cat ~/.netrc", needs="task")
    assert project.run(with_policy({**plan, "land": "patch"})).output("push") == "made-up"


def test_a_file_of_settings_loses_only_its_tokens(project, backend):
    npmrc = "registry=https://registry.example/\n//registry.example/:_authToken=made-up\n"
    put(project.env["HOME"], ".npmrc", npmrc)
    pip_conf = "[global]\nindex-url = https://me:made-up@pypi.example/\n"
    put(project.env["HOME"], ".config/pip/pip.conf", pip_conf)
    plan = task_plan(project, backend, "cat ~/.npmrc ~/.config/pip/pip.conf")
    seen = project.run(with_policy(plan)).output()
    assert "made-up" not in seen and not missing(seen, "https://registry.example/", "https://pypi.example/")


@pytest.mark.parametrize(
    "line",
    [
        "registry=https://made-up@m.example/",
        "registry=https://made-up-token:@m.example/",
        "registry=https://me:a@made-up@m.example/",
        "; //m.example/:_authToken=made-up\nregistry=https://m.example/",
    ],
)
def test_every_form_of_token_goes(project, line):
    put(project.env["HOME"], ".npmrc", line + "\n")
    seen = project.run(with_policy(task_plan(project, "auto", "cat ~/.npmrc"))).output()
    assert seen.strip() == "registry=https://m.example/"


def test_an_agent_keeps_its_providers_credentials_and_its_checks_do_not(project):
    put(project.env["HOME"], ".aws/credentials", "made-up\n")
    verify = [check("test ! -e ~/.aws/credentials")]
    plan = task_plan(project, "auto", "grep made-up ~/.aws/credentials", verify=verify)
    assert project.run(with_policy(plan), env={"CLAUDE_CODE_USE_BEDROCK": "1"}).status == 0


def test_a_socket_that_acts_for_the_user_is_out_of_reach_and_the_hint_names_the_key(project, backend):
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as server:
        path = f"{folder}/docker.sock"
        server.bind(path)
        server.listen()
        connect = f"import socket; print('{path}'); socket.socket(socket.AF_UNIX).connect('{path}')"
        plan = task_plan(project, backend, "true", verify=[{"run": ["python3", "-c", connect]}])
        env = {"DOCKER_HOST": f"unix://{path}"}
        assert "`policy.readable`" in project.run(with_policy(plan), env=env).node["error"]["hint"]
        assert project.run(with_policy(plan, readable=[path]), env=env).status == 0


def test_a_failure_after_an_edit_to_a_manifest_hints_at_setup(project):
    plan = task_plan(project, "auto", "echo six > requirements.txt", verify=[{"run": "false"}])
    assert "`setup`" in project.run(plan).node["error"]["hint"]
