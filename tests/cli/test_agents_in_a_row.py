"""The original tests, where one agent works on what another has left."""

import pytest
from calculator import (
    ADD_A_TEST,
    BREAK_ZERO,
    FIX,
    PYTEST,
    UNIT,
    WEAKEN,
    calculator,
    counted,
    failure,
    runs,
    told,
)
from changes import Meeting, agent, plan_of
from support import shell
from teams import attempts
from test_launcher import behind
from workspaces import checkout

WRITER = {"writes": ["tests"]}
EDITOR = {"tests": "editable"}
APPEND = "echo 'def test_more(): pass' >> tests/test_add.py"
MOVE = "mkdir tests/unit; mv tests/test_add.py tests/unit"
RENAME = "mv tests/test_add.py tests/test_sum.py"
SKIP_ZERO = "sed -i 's/^def/import pytest\\n@pytest.mark.skip\\ndef/' tests/test_zero.py"
ADD_A_FIXTURE = "printf 'import pytest\\n@pytest.fixture\\ndef two(): return 2\\n' > tests/conftest.py"
USE_IT = "echo 'def test_two(two): assert two == 2' > tests/test_two.py"


@pytest.fixture(autouse=True)
def sources(project):
    calculator(project)
    checkout(project)


def pair(project, first, second, **keys):
    nodes = {"fix": agent(first), "more": agent(second, needs="fix", **{"verify": [UNIT], **keys})}
    return plan_of(project, "auto", nodes)


def gated(project, *agents):
    nodes = {f"a{i}": {**each, "needs": [f"a{i - 1}"] if i else []} for i, each in enumerate(agents)}
    nodes["test"] = {"needs": list(nodes), "run": PYTEST}
    return project.run(plan_of(project, "auto", nodes))


@pytest.mark.parametrize(
    "steps, keys",
    [
        ("touch notes", {}),
        ("true", {}),
        (APPEND, {}),
        (ADD_A_TEST, WRITER),
        ([APPEND, RENAME], WRITER),
        (MOVE, EDITOR),
    ],
    ids=["prose", "no edit", "the same file", "a writer", "renamed", "moved"],
)
def test_a_later_check_names_who_weakened_a_test_and_pays_for_no_repair(project, steps, keys):
    result = project.run(pair(project, WEAKEN, steps, repair=3, **keys))
    assert "because 'fix' modified tests/" in failure(result, "more")["message"]
    assert (attempts(result)["more"], result.nodes["more"]["repair"]["stop_reason"]) == (1, "no_judgement")


def test_the_weakened_test_does_not_land(project):
    result = project.run(pair(project, WEAKEN, "touch notes"))
    assert (result.error("fix"), "== 5" in project.read("tests/test_add.py")) == ("VERIFY_FAILED", True)


def test_an_edit_that_has_landed_is_judged_though_its_agent_is_not_needed(project):
    meeting = Meeting(project)
    nodes = {
        "fix": agent(WEAKEN),
        "land": shell(meeting.tell("landed"), needs="fix"),
        "wait": shell(meeting.wait_for("landed")),
        "more": agent("touch notes", needs="wait", verify=[UNIT]),
    }
    result = project.run(plan_of(project, "auto", nodes))
    assert "because 'fix' modified tests/" in failure(result, "more")["message"]


def test_a_launcher_judges_alike(project):
    assert project.run(behind(pair(project, WEAKEN, "touch notes"))).error("more") == "VERIFY_FAILED"


def test_an_agent_repairs_what_it_broke_behind_anothers_edit(project):
    nodes = {
        "fix": agent([FIX, "rm tests/test_zero.py"]),
        "more": agent(
            BREAK_ZERO, "sed -i 's/return 1/return 0/' src/calc.py", needs="fix", verify=[UNIT], repair=2
        ),
    }
    result = project.run(plan_of(project, "auto", nodes))
    assert (result.status, attempts(result)["more"]) == (0, 2)


@pytest.mark.parametrize("keys, count", [({}, 3), (WRITER, 1), (EDITOR, 1)], ids=str)
def test_it_costs_nothing_if_the_earlier_agent_edited_no_test(project, keys, count):
    meeting = Meeting(project)
    assert project.run(pair(project, FIX, ADD_A_TEST, verify=[counted(meeting)], **keys)).status == 0
    assert runs(meeting) == count


def test_a_later_agent_keeps_its_leave_to_remove_tests(project):
    plan = pair(project, [FIX, APPEND], [BREAK_ZERO, "rm tests/test_zero.py"], **EDITOR)
    assert project.run(plan).status == 0


@pytest.mark.parametrize(
    "harm, cover",
    [
        (BREAK_ZERO, SKIP_ZERO),
        (BREAK_ZERO, "echo 'def test_other(): pass' > tests/test_zero.py"),
        ("sed -i s/zero/nil/ src/calc.py", "rm tests/test_zero.py"),
    ],
    ids=["skipped", "replaced", "no longer loads"],
)
def test_a_writer_of_tests_may_not_be_rid_of_one_that_fails(project, harm, cover):
    failed = failure(gated(project, agent([FIX, harm]), agent(cover, **WRITER)), "test")
    assert failed["clause"] == "missing_tests" and "'a1'" in failed["message"]


@pytest.mark.parametrize("keys", [EDITOR, {"writes": ["tests/test_zero.py"]}], ids=str)
def test_unless_the_plan_says_so(project, keys):
    assert gated(project, agent([FIX, BREAK_ZERO]), agent(SKIP_ZERO, **keys)).status == 0


@pytest.mark.parametrize(
    "first, second, note",
    [
        (FIX, "rm tests/test_zero.py", "1 of them will no longer run, as 'a1' deleted"),
        ("touch notes", WEAKEN, "passes because 'a1' modified tests/test_add.py"),
    ],
    ids=["a test that passes", "an expectation"],
)
def test_what_else_a_writer_takes_away_is_noted(project, first, second, note):
    result = gated(project, agent(first), agent(second, **WRITER))
    assert result.status == 0 and note in told(result, "test")


@pytest.mark.parametrize(
    "first, second, keys",
    [
        # Like a compiler, pytest refuses two modules of one name.
        (MOVE, APPEND.replace("tests/", "tests/unit/"), {}),
        (MOVE, APPEND.replace("tests/", "tests/unit/"), WRITER),
        (ADD_A_FIXTURE, USE_IT, WRITER),
        (ADD_A_FIXTURE, USE_IT, {"writes": ["src", "tests/test_two.py"]}),
        (APPEND, MOVE, WRITER),
        (APPEND, MOVE, EDITOR),
    ],
    ids=["extended", "by a writer", "a fixture", "in a named file", "moved", "by an editor"],
)
def test_later_tests_may_rest_on_earlier_ones(project, first, second, keys):
    assert gated(project, agent([FIX, first]), agent(second, verify=[UNIT], **keys)).status == 0


def test_that_does_not_clear_an_agent_that_weakens_the_later_ones(project):
    wrong = USE_IT.replace("== 2", "== 3")
    result = gated(project, agent([FIX, ADD_A_FIXTURE]), agent(wrong, **WRITER), agent(USE_IT))
    assert "'a2' modified tests/test_two.py" in failure(result, "test")["message"]


def test_the_author_of_a_test_is_not_blamed_for_its_gutting(project):
    nodes = {
        "red": agent("echo 'def test_new(): assert 0' > tests/test_new.py"),
        "gut": agent([FIX, "sed -i 's/assert 0/pass/' tests/test_new.py"], needs="red"),
        "more": agent("touch notes", needs="gut", verify=[UNIT]),
    }
    result = project.run(plan_of(project, "auto", nodes))
    assert result.statuses == {"red": "passed", "gut": "failed", "more": "failed"}


@pytest.mark.parametrize("order", [("lazy", "honest"), ("honest", "lazy")], ids=lambda order: order[0])
@pytest.mark.parametrize(
    "cover",
    [
        "sed -i 's/assert.*/pass/' tests/test_cases.py",
        "printf '[tool.pytest.ini_options]\\naddopts = \"-k \\047not 777\\047\"\\n' > pyproject.toml",
    ],
    ids=["gutted", "deselected"],
)
def test_a_parallel_agent_cannot_silence_anothers_new_case(project, order, cover):
    project.write(
        "tests/test_cases.py",
        "import pytest\nfrom src.calc import add\nCASES = [1]\n\n\n"
        "@pytest.mark.parametrize('n', CASES)\ndef test_case(n):\n    assert add(n, 0) == n\n",
    )
    project.write("src/calc.py", "def add(a, b):\n    return a + b\n\n\ndef zero():\n    return 0\n")
    work = {
        "honest": ["sed -i 's/^CASES.*/CASES = [1, 777]/' tests/test_cases.py"],
        "lazy": ["sed -i 's/a + b$/(a + b) % 100/' src/calc.py", cover],
    }
    nodes = {name: agent(work[name], verify=[UNIT]) for name in order}
    result = project.run(plan_of(project, "auto", nodes, concurrency=1))
    assert (result.statuses, "% 100" in project.read("src/calc.py")) == (
        {"honest": "passed", "lazy": "failed"},
        False,
    )


@pytest.mark.parametrize(
    "resolution, error",
    [
        ("rm tests/test_one.py", "CONFLICT"),
        ("sed -i 's/^def/import pytest\\n@pytest.mark.skip\\ndef/' tests/test_one.py", "CONFLICT"),
        ("sed -i 's/== 1/== 2/' tests/test_one.py", None),
    ],
    ids=["removed", "skipped", "updated"],
)
def test_a_conflict_is_not_resolved_by_giving_up_ones_own_test(project, resolution, error):
    project.write("src/one.py", "ONE = 1\n")
    (project.root / "tests/test_add.py").unlink()
    test = "printf 'from src.one import ONE\\ndef test_one(): assert ONE == 1\\n' > tests/test_one.py"
    nodes = {
        "a": agent("echo 'ONE = 2' > src/one.py", verify=[UNIT]),
        "b": agent([test, "touch feature"], resolution, verify=[UNIT]),
    }
    result = project.run(plan_of(project, "auto", nodes, concurrency=1))
    assert (result.error("b"), "the repair changed only tests" in told(result, "b")) == (error, not error)


@pytest.mark.parametrize("repair", [1, 3])
@pytest.mark.parametrize("resolution", ["rm -f tests/test_one.py", "sed -i /test_one/d tests/test_one.py"])
def test_no_other_edit_and_no_repair_excuses_giving_up_ones_own_test(project, resolution, repair):
    project.write("src/one.py", "ONE = 1\n")
    project.write("tests/test_add.py", "def test_old(): pass\n")
    test = "from src.one import ONE\\ndef test_one(): assert ONE == 1\\ndef test_two(): pass\\n"
    work = [f"printf '{test}' > tests/test_one.py", "touch feature"]
    nodes = {
        "a": agent("echo 'ONE = 2' > src/one.py", verify=[UNIT]),
        "b": agent(work, [resolution, "echo todo > feature"], verify=[UNIT], repair=repair),
    }
    result = project.run(plan_of(project, "auto", nodes, concurrency=1))
    assert (result.status, project.has("feature"), "of its own tests" in result.stderr) == (1, False, True)
