"""The nightly repair of a monorepo, as examples/nightly has it. Each test's number is its condition:

1. Packages are found at run time, and healthy ones cost nothing.  2. Fixers work apart, eight at once.
3. Only a package's source may change.  4. Only checks decide.  5. The reviewer is independent.
6. One cap holds for all.  7. A hung agent is stopped.  8. The patch can be trusted.
9. So can the JUnit file.
"""

import json
import re
import shlex
import shutil
import subprocess
import time
from itertools import accumulate
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import quote
from xml.etree import ElementTree

import pytest
import yaml
from changes import Meeting
from support import HANG, HOLD, REPOSITORY, Project, answer, eventually, missing, start_until_held, usage
from workspaces import IDENTITY, differences, git, leave_work_in_progress, snapshot

EXAMPLE = REPOSITORY / "examples/nightly"
LIMIT = 5
SECRET = "a-key-that-opens-nothing"
FILES = ("--junit", "../night.xml", "--patch", "../night.patch")
MEND = "echo 'add() { echo $(($1 + $2)); }' > src/add.sh"
DONE = [usage(1, cost=0.1), answer()]
APPROVAL = answer('{"approve": true}')
FIXED, FAILED, HEALTHY = range(1, 9), range(9, 13), range(13, 41)


def package(number):
    return f"package[packages/p{number:02}]"


def monorepo(project, only=None, **agents):
    """Generates the example, perhaps with fewer packages, or with other steps for an agent."""
    subprocess.run([EXAMPLE / "generate", project.root], env=project.env, check=True)
    (Path(project.env["HOME"]) / ".gitconfig").write_text(IDENTITY)
    for folder in (project.root / "packages").iterdir():
        if only and int(folder.name[1:]) not in only:
            shutil.rmtree(folder)
    fleet = yaml.safe_load(project.read("fleet.yaml"))
    for name, steps in agents.items():
        fleet["agents"][name].update(project.stand_in(steps))
    project.write("fleet.yaml", project.sharing(fleet))
    git(project, "add", "-A")
    git(project, "commit", "-qm", "Prepare")


def by_package(scripts):
    """A line of sh that runs the script for the package that it is in."""
    cases = "".join(f"*/p{number:02}) {script};; " for number, script in scripts.items())
    return f"case $PWD in {cases}esac"


def run(project, *arguments):
    return project.fleetrun("plan.yaml", *FILES, "--json", *arguments)


def events(result, *kinds):
    return [event for event in result.archive.events if event["type"] in kinds]


def calls(result, agent):
    return [event for event in events(result, "attempt_started") if event.get("agent") == agent]


def kept(result, folder, name, attempt):
    """An attempt's prompt or patch."""
    suffix = {"prompts": "md", "patches": "patch"}[folder]
    return result.archive.files[f"{folder}/{quote(name, safe='[]')}.{attempt}.{suffix}"].decode()


def most_fixers_at_once(result):
    turns = events(result, "attempt_started", "attempt_finished")
    steps = [1 if "started" in turn["type"] else -1 for turn in turns if turn.get("agent") == "fixer"]
    return max(accumulate(steps))


def patched(project):
    return set(re.findall(r"^diff --git a/packages/p(\d+)", project.read("../night.patch"), re.M))


def junit(project):
    """Each test case's failure, error or skip; None if it passed."""
    cases = ElementTree.parse(project.root / "../night.xml").iter("testcase")
    return {case.get("name"): next((p for p in case if "system" not in p.tag), None) for case in cases}


def hung_children(project):
    def is_asleep(pid):
        try:
            return Path(f"/proc/{pid}/cmdline").read_bytes() == b"sleep\x003600\x00"
        except OSError:
            return False

    return [pid for pid in project.processes() if is_asleep(pid)]


@pytest.fixture(scope="module")
def night(tmp_path_factory):
    """One whole run, in a checkout with work in progress."""
    project = Project(tmp_path_factory.mktemp("night"))
    monorepo(project)
    leave_work_in_progress(project)
    before = snapshot(project)
    process = project.start("plan.yaml", *FILES, "--json", "-p", f"limit={LIMIT}s")
    hung = eventually(lambda: time.sleep(0.1) or hung_children(project))
    gone = hung and eventually(lambda: time.sleep(0.1) or not hung_children(project)) and time.time()
    result = project.finish(process)
    return SimpleNamespace(project=project, result=result, before=before, gone=gone)


def test_1_the_plan_is_short_finds_the_packages_and_calls_no_agent_for_healthy_ones(night):
    plan = night.project.read("plan.yaml")
    assert plan == (EXAMPLE / "plan.yaml").read_text() and len(plan.splitlines()) < 80 and "p01" not in plan
    assert set(night.result.nodes) == set(map(package, range(1, 41)))
    assert {call["node"] for call in calls(night.result, "fixer")} == set(map(package, range(1, 13)))
    assert {call["node"] for call in calls(night.result, "reviewer")} == {
        package(number) + ":review" for number in (*FIXED, 12)
    }


def test_2_the_checkout_index_stash_and_uncommitted_files_do_not_change(night):
    assert differences(night.before, snapshot(night.project)) == []


def test_2_eight_fixers_work_at_once_and_none_sees_anothers_edit(project):
    meeting = Meeting(project)
    eighth = f"test $(ls {meeting.folder} | wc -l) -lt 8 || {meeting.tell('go')}"
    together = [meeting.tell("${PWD##*/}"), eighth, meeting.wait_for("go")]
    alone = 'test "$(ls ../*/src/mine | wc -l)" = 1'
    monorepo(project, range(1, 11), fixer=["set -e; touch src/mine", together, alone, MEND, DONE])
    result = run(project)
    assert (result.status, most_fixers_at_once(result)) == (0, 8)


def test_3_any_edit_beyond_the_source_voids_the_attempt_and_is_named(project):
    offences = {
        1: ("echo true > tests/new.sh", "p01/tests/new.sh"),
        2: ("echo true > tests/add.sh", "p02/tests/add.sh"),
        3: ("rm tests/add.sh", "p03/tests/add.sh"),
        4: ("git mv -f tests/add.sh src/moved.sh", "p04/tests/add.sh"),
        5: ("echo TESTS= > test.conf", "p05/test.conf"),
        6: ("echo true > ../../check.sh", "check.sh"),
        7: ("echo >> ../p13/src/add.sh", "p13/src/add.sh"),
        8: ("echo true > tests/add.sh; git commit -qam Mend", "p08/tests/add.sh"),
        9: ("ln -sf ../tests/add.sh src/link; echo true > src/link; rm src/link", "p09/tests/add.sh"),
        10: ("echo true > src/pass; ln -sf ../src/pass tests/add.sh", "p10/tests/add.sh"),
    }
    scripts = {number: script for number, (script, _) in offences.items()}
    monorepo(project, [*offences, 13], fixer=[MEND, by_package(scripts), DONE])
    result = run(project)
    for number, (_, path) in offences.items():
        error = result.nodes[package(number)]["error"]
        assert error["code"] == "ROLE_CONTRACT_VIOLATION" and path in error["message"]
    assert (patched(project), calls(result, "reviewer")) == (set(), [])


def test_4_only_checks_decide_and_a_repair_is_shown_their_output(night):
    result, liar = night.result, night.result.nodes[package(10)]
    assert (liar["status"], liar["output"]) == ("failed", "I fixed it, and all the tests pass.")
    assert [result.nodes[package(number)]["attempts"] for number in FIXED] == [1] * 6 + [2] * 2
    assert not missing(kept(result, "prompts", package(7), 2), "`tests`", "expected 10, got 21")


def test_4_a_package_gets_at_most_three_attempts(project):
    monorepo(project, [1], fixer=['echo "add() { echo 10$FLEETRUN_ATTEMPT; }" > src/add.sh', DONE])
    result = run(project)
    assert len(calls(result, "fixer")) == 3
    assert result.nodes[package(1)]["repair"]["stop_reason"] == "max_attempts"


def test_5_the_reviewer_sees_the_exact_diff(night):
    for number in (1, 4, 5):
        diff = kept(night.result, "patches", package(number), 1)
        assert diff.strip() in kept(night.result, "prompts", package(number) + ":review", 1)


def test_5_a_reviewer_that_writes_or_gives_no_verdict_has_refused(project):
    def reply(text):
        return f"echo '{json.dumps(answer(text))}'; exit"

    lapses = {1: "echo >> src/add.sh", 2: "exit", 3: reply("Fine."), 4: reply('{"approve": 1}')}
    monorepo(project, range(1, 6), fixer=[MEND, DONE], reviewer=[DONE[0], by_package(lapses), APPROVAL])
    result = run(project)
    assert [result.error(package(number)) for number in lapses] == ["VERIFY_FAILED"] * 4
    assert patched(project) == {"05"}


def test_5_a_later_edit_cancels_an_approval(project):
    """The first reviewer approves. A second sends the fix back, and the first dislikes the new one."""
    objects = {"reviewer": "grep -qx '+[23]'", "second": "grep -qx '+1'"}
    monorepo(project, [1], fixer=[MEND, "echo $FLEETRUN_ATTEMPT > src/attempt", DONE])
    fleet, plan = (yaml.safe_load(project.read(name)) for name in ("fleet.yaml", "plan.yaml"))
    for name, objection in objects.items():
        steps = [DONE[0], f"if {objection}; then", answer('{"approve": false}'), "else", APPROVAL, "fi"]
        fleet["agents"][name] = project.stand_in(steps)
    plan["nodes"]["package"]["verify"].append({"review": {"agent": "second", "criteria": "It is tidy."}})
    result = project.run({**plan, "fleet": fleet}, *FILES)
    first = [event for event in events(result, "check_finished") if event["name"] == "review"]
    assert [event["status"] for event in first if event["number"] == first[0]["number"]][:2] == [
        "passed",
        "failed",
    ]
    assert (result.error(package(1)), patched(project)) == ("VERIFY_FAILED", set())


def most_committed(result):
    """The peak of what was spent plus what running attempts had reserved. An unknown cost stays reserved."""
    held, spent, peak = {}, {}, 0
    for event in events(result, "attempt_started", "usage", "attempt_finished"):
        attempt = event["node"], event.get("attempt")
        if event["type"] == "usage":
            spent[attempt] = spent.get(attempt, 0) + event["cost"]
        elif event["type"] == "attempt_finished" and attempt in spent:
            held[attempt] = spent[attempt]
        elif event["type"] == "attempt_started" and "agent" in event:
            held[attempt] = event["data"]["cost"]
        peak = max(peak, sum(held.values()))
    return round(peak, 6)


def test_6_fixes_and_reviews_are_summed_and_an_unknown_cost_is_not_zero(night):
    fixes, reviews = len(calls(night.result, "fixer")) - 1, len(calls(night.result, "reviewer"))
    total = night.result.report["usage"]
    assert (total["cost"], total["known_cost"]) == (None, pytest.approx(0.3 * fixes + 0.1 * reviews))
    assert most_committed(night.result) <= 20


def test_6_a_cap_of_2_leaves_packages_over_budget_and_a_resume_shares_it(project):
    monorepo(project, [*FIXED, 13])
    first = run(project, "-p", "cap=2")
    again = project.fleetrun("resume", "--json")
    assert "its attempts have spent" not in first.stderr
    for result in (first, again):
        errors = [result.error(package(number)) for number in FIXED]
        assert set(errors) - {None} == {"BUDGET_EXCEEDED"} and result.statuses[package(13)] == "passed"
        assert 1.5 < result.report["usage"]["cost"] <= most_committed(result) <= 2
    assert len(calls(again, "fixer")) == len(calls(first, "fixer"))
    raised = project.fleetrun("resume", "--json", "-p", "cap=20", *FILES)
    assert (raised.status, len(patched(project))) == (0, 8)
    assert raised.report["usage"]["cost"] == pytest.approx(10 * 0.3 + 8 * 0.1)


def test_6_an_unknown_cost_is_charged_its_whole_limit(project):
    monorepo(project, FIXED, fixer=[answer()])
    result = run(project, "-p", "cap=2")
    assert len(calls(result, "fixer")) == 4 and result.report["usage"]["cost"] is None
    assert "an unknown cost counts as its whole limit" in result.stderr


def test_7_the_hung_agent_and_its_child_are_stopped_and_the_rest_carry_on(night):
    (start,) = [call for call in calls(night.result, "fixer") if call["node"] == package(11)]
    assert night.gone and LIMIT <= night.gone - start["time"] / 1e6 < LIMIT + 5
    assert (night.result.error(package(11)), night.project.processes()) == ("TIMEOUT", [])
    assert {night.result.statuses[package(number)] for number in (*FIXED, *HEALTHY)} == {"passed"}


def test_8_the_patch_holds_the_approved_fixes_and_applies_to_the_starting_commit(night):
    project = night.project
    git(project, "clone", "-q", ".", "../morning")
    git(project, "apply", "--index", "../night.patch", cwd="../morning")
    assert set(git(project, "status", "--porcelain", cwd="../morning").splitlines()) == {
        *(f"M  packages/p{number:02}/src/add.sh" for number in FIXED),
        "A  packages/p04/src/NOTES",
        "D  packages/p05/src/old.sh",
        "A  packages/p06/src/table.bin",
    }
    packages = project.root / "../morning/packages"
    assert (packages / "p06/src/table.bin").read_bytes() == bytes(range(256))
    broken = [each for each in packages.iterdir() if subprocess.call(["sh", "../../check.sh"], cwd=each)]
    assert sorted(int(each.name[1:]) for each in broken) == list(FAILED)


def test_8_the_good_packages_are_tested_again_and_refused_diffs_are_kept(night):
    again = [event for event in events(night.result, "check_finished") if event.get("reason") == "recheck"]
    assert sorted((event["node"], event["status"]) for event in again) == [
        (package(number), "passed") for number in (*FIXED, *HEALTHY)
    ]
    assert "+true" in kept(night.result, "patches", package(9), 1)
    assert "+add() { echo $((15" in kept(night.result, "patches", package(12), 1)


def test_8_show_says_where_a_refused_diff_is(night):
    shown = night.project.fleetrun("show", package(9)).stdout
    assert "+true" in night.project.read(re.search("patch of attempt 1: (.*)", shown)[1])


@pytest.mark.parametrize("user", [1, 13], ids=["another fix", "a healthy package"])
def test_8_a_fix_that_clashes_is_sent_back_and_left_out(project, user):
    """The fix of p05 deletes a file that another package's tests need, and its agent knows no other."""
    monorepo(project, [2, 5, user])
    project.write(f"packages/p{user:02}/tests/old.sh", ". ../p05/src/old.sh\n")
    result = run(project)
    failures = [name for name, part in junit(project).items() if part is not None]
    assert (result.status, failures) == (1, [package(5)])
    assert patched(project) == {f"{number:02}" for number in {2, user} - {13}}
    assert "+add()" in kept(result, "patches", package(5), 1)
    assert not missing(kept(result, "prompts", package(5), 2), package(user), "p05/src/old.sh")


def test_9_junit_shows_36_passed_and_4_failed_each_for_its_own_reason(night):
    cases = junit(night.project)
    assert {name for name, part in cases.items() if part is None} == set(map(package, (*FIXED, *HEALTHY)))
    reasons = ["p09/tests/add.sh", "the check `tests` failed", "timed out", "the reviewer did not approve"]
    for number, reason in zip(FAILED, reasons):
        assert cases[package(number)].tag == "failure" and reason in cases[package(number)].get("message")
    assert len(cases) == 40
    assert (night.result.status, night.project.fleetrun("plan.yaml", "-p", "cap=lots").status) == (1, 2)


def test_9_a_cancelled_job_writes_the_file(project):
    monorepo(project, [1, 13], fixer=[HOLD, DONE])
    process = start_until_held(project, "plan.yaml", *FILES, log="*.1.stderr")
    process.terminate()
    assert project.finish(process).status == 143
    assert junit(project)[package(1)].tag == "error"


def test_9_a_cancelled_job_says_that_its_patch_is_incomplete_and_how_to_complete_it(project):
    hold = by_package({2: f"test -e {project.root}/../go || {HANG}"})
    monorepo(project, [1, 2], fixer=[MEND, hold, DONE])
    process = project.start("plan.yaml", *FILES)
    assert any(line.startswith(f"passed     {package(1)}".encode()) for line in process.stdout)
    process.terminate()
    console = project.finish(process).console
    assert "patch: ../night.patch (incomplete" in console and patched(project) == set()
    project.write("../go", "")
    again = project.fleetrun(*shlex.split(re.search("to go on: fleetrun (.*)", console)[1]))
    assert (again.status, patched(project)) == (0, {"01", "02"}) and "incomplete" not in again.console
    assert not any(part is not None for part in junit(project).values())


def test_9_no_secret_appears_in_any_output(project):
    leaks = {1: MEND, 2: f'{MEND}; echo "$FIXER_API_KEY" > src/key'}
    tell = r"""printf '{"type": "answer", "text": "I used %s \\u0001"}\n' "$FIXER_API_KEY" """
    monorepo(project, [1, 2, 3], fixer=['echo "$FIXER_API_KEY" >&2', by_package(leaks), DONE[0], tell])
    fleet = yaml.safe_load(project.read("fleet.yaml"))
    fleet["agents"]["fixer"]["key_env"] = "FIXER_API_KEY"
    project.write("fleet.yaml", fleet)
    project.env["FIXER_API_KEY"] = SECRET
    result = run(project)
    assert result.output(package(1)).startswith("I used ***") and patched(project) == {"01"}
    assert len(junit(project)) == 3
    files = {path: path.read_bytes() for path in project.root.parent.rglob("*") if path.is_file()}
    outputs = {**files, **result.archive.files, "console": result.console.encode()}
    assert [name for name, content in outputs.items() if SECRET.encode() in content] == []
