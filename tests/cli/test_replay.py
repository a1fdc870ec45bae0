"""`replay`: the same report anywhere, damage named, and recorded work judged again."""

import hashlib
import io
import json
import os
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest
from changes import agent, check, plan_of
from support import REPOSITORY, Archive, Project, answer, call, missing
from workspaces import checkout, tree

MEND = "echo mended > src/a.txt"
SCRIPT = {"run": "sh check.sh"}


@pytest.fixture
def away(tmp_path):
    """Another person's folder."""
    (tmp_path / "away/tmp").mkdir(parents=True)
    other = Project(tmp_path / "away")
    other.env["TMPDIR"] = str(tmp_path / "away/tmp")
    return other


def record(project, away, plan, *arguments, **options):
    """Runs the plan, hands its archive to `away` as run.tar.zst, and removes the stand-ins."""
    result = project.run(plan, *arguments, "--archive", away.root / "run.tar.zst", **options)
    for script in project.root.glob("stand-in-*"):
        script.unlink()
    return result


def mending(project, *attempts, **keys):
    project.write("src/a.txt", "broken\n")
    project.write("check.sh", "grep -q mended src/a.txt\n")
    return project.agent_plan(*attempts or [MEND], **{"verify": [SCRIPT], **keys})


def recheck(away, *arguments):
    result = away.fleetrun("replay", "run.tar.zst", "--json", *arguments or ["--recheck"])
    left = [path.name for path in Path(away.env.get("TMPDIR", "/nonexistent")).rglob("*")]
    assert left in ([], [f"fleetrun-tmp{os.geteuid()}"])  # All of a user's runs share that one.
    return result


def under(away, plan, **keys):
    plan["nodes"]["task"].update(keys)
    away.write("new.yaml", plan)
    return recheck(away, "--plan", "new.yaml")


def repack(path, change, *extra, resum=False):
    files = Archive(path).files
    change(files)
    if resum:
        manifest = json.loads(files.pop("manifest.json"))
        manifest["files"] = {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}
        files["manifest.json"] = json.dumps(manifest).encode()
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as tar:
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            tar.addfile(member, io.BytesIO(data))
        for member in extra:
            tar.addfile(member)
    path.write_bytes(
        subprocess.run(["zstd"], input=packed.getvalue(), capture_output=True, check=True).stdout
    )


def test_the_report_is_the_same_anywhere_and_nothing_runs(project, away):
    plan = mending(project, [call("edit", path="src/a.txt"), answer("Fertig: 1,5 €")])
    plan["nodes"]["mark"] = {"run": ["touch", str(away.root / "ran")]}
    result = record(project, away, plan, "--junit", "junit.xml")
    (away.root / "ran").unlink()
    strange = {"LC_ALL": "de_DE.ISO-8859-1", "TZ": "Asia/Kathmandu", "PATH": "/nonexistent"}
    again = away.fleetrun("replay", "run.tar.zst", "--json", "--junit", "junit.xml", env=strange)
    assert (again.status, again.stdout, again.stderr) == (0, result.stdout, "")
    assert away.read("junit.xml") == project.read("junit.xml")
    assert sorted(path.name for path in away.root.iterdir()) == ["junit.xml", "run.tar.zst"]


def test_the_patch_comes_out_of_an_archive(project, away):
    record(project, away, mending(project), "--patch", "run.patch")
    assert away.fleetrun("replay", "run.tar.zst", "--patch", "run.patch").status == 0
    assert away.read("run.patch") == project.read("run.patch") != ""


def member(name, **fields):
    info = tarfile.TarInfo(name)
    for key, value in fields.items():
        setattr(info, key, value)
    return info


@pytest.mark.parametrize("arguments", [[], ["--recheck"]])
@pytest.mark.parametrize(
    "change, extra, named",
    [
        (lambda files: files.update({"prompts/task.1.md": b"x"}), [], "prompts/task.1.md does not match"),
        (lambda files: files.pop("run.patch"), [], "run.patch is missing"),
        (lambda files: files.update(new=files.pop("run.patch")), [], "is missing; new is not in the"),
        (lambda files: files.update({"../../out": b"x"}), [], "../../out would lie outside"),
        (lambda files: files.update({"/tmp/out": b"x"}), [], "/tmp/out would lie outside"),
        (len, [member("logs/up", type=tarfile.SYMTYPE, linkname="/")], "logs/up is no plain file"),
        (len, [member("logs/bomb", size=1 << 40)], "logs/bomb is past the limit"),
        (
            lambda files: files.update(
                {"manifest.json": files["manifest.json"].replace(b'"run":"2', b'"run":"3')}
            ),
            [],
            "manifest.json does not name",
        ),
    ],
)
def test_damage_is_named(project, away, change, extra, named, arguments):
    record(project, away, mending(project))
    repack(away.root / "run.tar.zst", change, *extra)
    result = away.fleetrun("replay", "run.tar.zst", "--json", *arguments)
    assert (result.status, result.stdout) == (3, "") and named in result.stderr


def test_an_archive_with_another_appended_is_refused(project, away):
    record(project, away, mending(project))
    archive = away.root / "run.tar.zst"
    archive.write_bytes(archive.read_bytes() * 2)
    result = away.fleetrun("replay", "run.tar.zst", "--json")
    assert (result.status, result.stdout) == (3, "")


def test_a_report_that_was_edited_with_its_sum_is_not_believed(project, away):
    result = record(project, away, mending(project, "true"))
    repack(
        away.root / "run.tar.zst",
        resum=True,
        change=lambda files: files.update(
            {"report.json": files["report.json"].replace(b"failed", b"passed")}
        ),
    )
    again = away.fleetrun("replay", "run.tar.zst", "--json")
    assert again.stdout == result.stdout and "not what its events give" in again.stderr


@pytest.mark.parametrize("git", [False, True])
@pytest.mark.parametrize(
    "attempts",
    [[MEND], ["echo no > src/a.txt"], ["echo no > src/b.txt", MEND], ["exit 4"], ["echo true > check.sh"]],
)
def test_a_recheck_elsewhere_gives_the_same_bytes(project, away, attempts, git):
    plan = mending(project, *attempts, repair=2)
    if git:
        checkout(project)
    result = record(project, away, plan)
    shutil.rmtree(project.root)
    again = recheck(away)
    assert (again.status, again.stdout) == (0, result.stdout), again.stderr
    assert "every verdict is the archive's" in again.stderr


def test_a_recheck_really_runs_the_checks_and_names_what_differs(project, away):
    record(project, away, mending(project, verify=[check('test "$WEATHER" = fair')]), env={"WEATHER": "fair"})
    again = recheck(away)
    assert (again.status, again.error()) == (1, "VERIFY_FAILED")
    assert again.node["differs"] == "it was passed, and is now failed with VERIFY_FAILED at check 1"
    assert "DIFFERS    task" in again.stderr


def test_a_recheck_runs_no_command_and_leaves_the_project_alone(project, tmp_path):
    project.write("data/undeclared.txt", "needed")
    plan = mending(project, verify=[SCRIPT, check("grep -q needed data/*")], baseline="must_fail")
    plan["nodes"]["deploy"] = {"run": ["mktemp", f"{tmp_path}/deployed.XXX"], "needs": ["task"]}
    project.run(plan, "--archive", "run.tar.zst")
    before = tree(project.root)
    again = recheck(project)
    assert again.status == 0, again.stderr
    assert (tree(project.root), len(list(tmp_path.glob("deployed.*")))) == (before, 1)


def test_files_that_the_archive_lacks_come_from_a_checkout(project, away):
    project.write("data/undeclared.txt", "needed")
    record(project, away, mending(project, verify=[check("grep -q needed data/*")]))
    alone = recheck(away)
    assert alone.status == 1 and "give a checkout with -C" in alone.stderr
    assert recheck(away, "--recheck", "-C", project.root).status == 0


def test_inputs_matrices_params_and_outside_files_travel(project, away, tmp_path):
    for name in "ab":
        project.write(f"ci/cases/{name}/want", name)
    checkout(project)
    (tmp_path / "fleet.yaml").write_text(
        json.dumps({"agents": {"coder": {"uses": "command", "run": ["sh", "-c", "cp want got"]}}})
    )
    project.write(
        "ci/plan.yaml",
        {
            "params": {"who": None},
            "nodes": {
                "fix": {
                    "matrix": {"case": {"glob": "cases/*"}},
                    "agent": "coder",
                    "prompt": "${{ params.who }}",
                    "dir": "${{ matrix.case }}",
                    "inputs": ["want"],
                    "verify": [check("cmp want got")],
                }
            },
        },
    )
    result = project.fleetrun(
        "ci/plan.yaml",
        "--json",
        "-p",
        "who=me",
        "--fleet",
        tmp_path / "fleet.yaml",
        "--archive",
        away.root / "run.tar.zst",
    )
    (tmp_path / "fleet.yaml").unlink()
    again = recheck(away)
    assert (result.status, again.status, again.stdout) == (0, 0, result.stdout), again.stderr


def test_changes_travel_along_needs_in_a_recheck(project, away, backend):
    record(
        project,
        away,
        plan_of(
            project,
            backend,
            {
                "one": agent("echo 1 > one.txt"),
                "two": agent("rm one.txt; printf '\\0\\377' > two.bin", needs=["one"]),
                "gate": {
                    "run": "true",
                    "needs": ["two"],
                    "verify": [check("test ! -e one.txt; test -s two.bin")],
                },
            },
        ),
    )
    assert recheck(away).status == 0


def test_secrets_and_ignored_files_stay_out_of_the_archive(project, away):
    project.write(".gitignore", "local.yaml\n")
    for name, text in {
        "local.yaml": "ignored-value",
        ".env": "hidden-value",
        "in/key": "the-secret-value",
    }.items():
        project.write(name, text)
    plan = mending(project, inputs=["**"], verify=[{"run": "ls local.yaml .env"}])
    result = record(project, away, plan, env={"MY_TOKEN": "the-secret-value"})
    assert result.status == 0 and b"-value" not in b"".join(result.archive.files.values())


def test_a_new_plan_brings_its_checks_and_their_scripts(project, away):
    plan = mending(project)
    record(project, away, plan)
    away.write("check.sh", "grep -q perfect src/a.txt\n")
    assert (recheck(away).status, under(away, plan).error()) == (0, "VERIFY_FAILED")


@pytest.mark.parametrize(
    "keys, clause",
    [
        ({"role": {"tools": ["read", "edit"]}}, "tools"),
        ({"role": {"max_tool_calls": 1}}, "max_tool_calls"),
        ({"writes": ["docs/**"]}, "writes"),
    ],
)
def test_a_new_plan_brings_its_contract(project, away, keys, clause):
    plan = mending(project, [call("read", path="a"), call("shell", command="make"), MEND, answer()])
    record(project, away, plan)
    again = under(away, plan, **keys)
    assert (again.status, again.node["violations"][0]["clause"]) == (1, clause)


def test_a_looser_plan_passes_work_that_was_refused(project, away):
    plan = mending(project, writes=["docs/**"])
    assert record(project, away, plan).status == 1
    again = under(away, plan, writes=["src/**"])
    assert (again.status, again.report["status"]) == (0, "passed")


def test_work_that_was_stopped_or_never_done_does_not_pass(project, away):
    plan = mending(
        project, [MEND, call("shell", command="make"), "sleep 9", answer()], role={"tools": ["edit"]}
    )
    record(project, away, plan)
    assert under(away, plan, role={"tools": ["edit", "shell"]}).error() == "AGENT_ERROR"
    plan["nodes"]["task"]["allow_failure"] = True
    plan["nodes"]["more"] = {"run": "true"}
    again = under(away, plan)
    assert (again.status, again.nodes["more"]["reason"]) == (1, "unrecorded")


def test_an_asked_task_and_a_cached_one_can_be_rechecked(project, away):
    plan = mending(project, inputs=["check.sh"])
    project.write("fleet.yaml", plan["fleet"])
    project.fleetrun(
        "ask",
        "Mend it.",
        "--fleet",
        "fleet.yaml",
        "--check",
        "sh check.sh",
        "--archive",
        away.root / "run.tar.zst",
    )
    assert recheck(away).status == 0
    project.write("src/a.txt", "broken\n")
    project.run({**plan, "land": "patch"})
    assert record(project, away, {**plan, "land": "patch"}).node["cached"]
    assert recheck(away).status == 0


def test_usage_errors(project, away):
    record(project, away, mending(project))
    away.write("new.yaml", "nodes: {task: {rnu: x}}")
    results = [
        away.fleetrun("replay", *words)
        for words in (["gone.tar.zst"], ["run.tar.zst", "-j2"], ["run.tar.zst", "--plan", "new.yaml"])
    ]
    assert [result.status for result in results] == [2, 2, 2]
    assert not missing(
        "".join(result.stderr for result in results), "no archive", "add --recheck", "new.yaml:1:16"
    )


def test_an_archive_of_format_1_still_opens_whole(away):
    shutil.copy(REPOSITORY / "tests/fixtures/archives/format-1.tar.zst", away.root / "run.tar.zst")
    result = away.fleetrun("replay", "run.tar.zst", "--json")
    assert result.statuses == {"first": "passed", "second": "failed", "last": "skipped"}
    assert (result.report["root_causes"], result.report["usage"]["input_tokens"]) == (["first"], 30)
    assert recheck(away).status == 0


def test_an_ignored_folder_that_is_declared_travels(project, away):
    project.write(".gitignore", "data/\n")
    project.write("data/set/a", "needed")
    record(project, away, mending(project, inputs=["data"], verify=[check("grep -q needed data/*/*")]))
    assert recheck(away).status == 0


def test_a_run_that_was_halted_can_be_rechecked(project, away):
    record(
        project,
        away,
        {
            "nodes": {
                "one": {"run": "false"},
                "two": {"run": "sleep 9"},
                "three": {"run": "true", "needs": ["two"]},
            }
        },
        "-j2",
        "--fail-fast",
    )
    assert recheck(away).status == 0


def test_no_report_overwrites_the_archive_or_the_new_plan(project, away):
    plan = mending(project)
    record(project, away, plan)
    away.write("new.yaml", plan)
    before = tree(away.root)
    for words in (
        ["replay", "run.tar.zst", "--patch", "run.tar.zst"],
        ["report", "run.tar.zst", "--junit", "./run.tar.zst"],
        ["replay", "run.tar.zst", "--plan", "new.yaml", "--junit", "new.yaml"],
    ):
        assert away.fleetrun(*words).status == 2
    assert tree(away.root) == before


def test_no_check_runs_in_the_real_project(project, away):
    record(
        project,
        away,
        {"nodes": {"task": {"run": "true", "dir": str(project.root), "verify": [{"run": "touch x"}]}}},
    )
    (project.root / "x").unlink()
    assert (recheck(away).error(), project.has("x")) == ("CHECK_BROKEN", False)


def test_a_new_plan_sees_the_projects_new_tests_and_names_dropped_nodes(project):
    project.write("tests/one", "true")
    plan = mending(project, inputs=["tests"], verify=[check("cat tests/* | sh")])
    project.run({**plan, "nodes": {**plan["nodes"], "old": {"run": "false"}}}, "--archive", "run.tar.zst")
    project.write("tests/one", "false")
    again = under(project, plan)
    assert (
        again.error() == "VERIFY_FAILED"
        and "old: it was failed, and is no longer in the plan" in again.stderr
    )


def test_a_run_that_removed_a_secret_can_be_rechecked(project, away):
    plan = mending(project)
    project.write("src/a.txt", "the-secret-value")
    record(project, away, plan, env={"MY_TOKEN": "the-secret-value"})
    assert recheck(away).status == 0


def test_a_resumed_run_is_rechecked_from_where_its_last_work_began(project, away):
    plan = mending(project, "echo mended >> src/a.txt")
    plan["nodes"]["next"] = {"run": "true", "needs": ["task"], "verify": [{"run": "grep -q on switch"}]}
    project.write("switch", "off")
    project.run(plan)
    plan["nodes"]["task"]["prompt"] = "Again."
    project.write("plan.yaml", plan)
    project.write("switch", "on")
    assert project.fleetrun("resume", "--archive", away.root / "run.tar.zst").status == 0
    assert recheck(away).status == 0


def test_a_plan_whose_dir_leads_up_from_a_plain_folder(project, away):
    project.write("ci/plan.yaml", {**mending(project), "dir": ".."})
    assert project.fleetrun("ci/plan.yaml", "--archive", away.root / "run.tar.zst").status == 0
    assert recheck(away).status == 0
