"""What reports, prompts and attribution make of test results, under the real pytest."""

import re
from xml.etree import ElementTree

import pytest
from support import answer, call, missing
from test_schemas import faults

PYTEST = "/usr/bin/python3 -B -m pytest -p no:cacheprovider -v"
VERIFY = [{"name": "unit", "run": PYTEST}]
TESTS = """
    import calc


    def test_add():
        assert calc.add(2, 2) == 4


    def test_double():
        assert calc.double(3) == 6


    def test_zero():
        assert calc.add(0, 0) == 0
"""
ADD, DOUBLE = "test_calc.py::test_add", "test_calc.py::test_double"


def source(add="a - b", double="a"):
    return f"def add(a, b):\n    return {add}\n\n\ndef double(a):\n    return {double}\n"


def edit(**bodies):
    return f"printf '%s' '{source(**bodies)}' >calc.py"


FIX = edit(add="a + b", double="2 * a")
HALF = edit(add="a + b")
WEAKEN = "sed -i 's/assert .*/pass/' test_calc.py"


@pytest.fixture(autouse=True)
def calculator(project):
    project.write("calc.py", source())
    project.write("test_calc.py", TESTS)


def run(project, *attempts, options=(), env=None, **keys):
    return project.run(project.agent_plan(*attempts, **{"verify": VERIFY, **keys}), *options, env=env)


def prompts(result):
    return [prompt.decode() for prompt in result.archive.under("prompts")]


def suites(project):
    root = ElementTree.parse(project.root / "junit.xml").getroot()
    for element in [root, *root]:
        counted = [len(list(element.iter(tag))) for tag in ("testcase", "failure", "skipped")]
        assert [int(element.get(key)) for key in ("tests", "failures", "skipped")] == counted
    return root


def test_a_pass_is_counted_everywhere(project):
    result = run(project, [FIX], options=["--markdown", "r.md", "--html", "r.html"])
    shown = project.fleetrun("show").stdout
    for text in (result.stderr, shown, project.read("r.md"), project.read("r.html")):
        assert "3 tests, 2 fixed, 0 broken" in text
    tests = result.node["checks"][0]["tests"]
    assert [tests[key] for key in ("passed", "failed", "fixed", "broken")] == [3, 0, 2, 0]
    assert "cases" not in tests and "changed_nothing" not in result.node


def test_a_failure_names_its_tests(project):
    result = run(project, [HALF], options=["--markdown", "r.md"])
    assert "3 tests, 1 fixed, 0 broken, 1 failing" in result.stderr
    for text in (result.stderr, project.fleetrun("show", "task").stdout, project.read("r.md")):
        assert f"failing: {DOUBLE} (test_calc.py:9): assert 3 == 6" in text
    assert result.node["checks"][0]["tests"]["failing"] == [DOUBLE]


def test_a_long_list_of_failures_is_cut(project):
    project.write("test_calc.py", "".join(f"def test_{n}():\n    assert 0\n" for n in range(25)))
    console = run(project, [FIX]).stderr
    assert console.count("failing: test_calc.py::") == 10 and "failing: and 15 more" in console


def test_junit_has_a_case_for_each_named_test(project):
    run(project, [HALF], options=["--junit", "junit.xml"])
    _, tests = suites(project)
    cases = {case.get("name"): case for case in tests}
    assert (tests.get("name"), len(cases), tests.get("failures")) == ("task: unit", 3, "1")
    assert (cases[DOUBLE].get("file"), cases[DOUBLE].get("line")) == ("test_calc.py", "9")
    assert cases[DOUBLE].find("failure").get("message") == "assert 3 == 6"


def test_a_tolerated_failure_is_no_junit_failure(project):
    project.write("check.sh", f"{PYTEST}; exit 0")
    result = run(project, [HALF], verify={"run": "sh check.sh"}, options=["--junit", "junit.xml"])
    root = suites(project)
    assert (result.status, root.get("failures"), root.get("skipped")) == (0, "0", "1")


def annotations(result):
    return [line for line in result.stderr.splitlines() if line.startswith("::") and "plan.yaml" not in line]


def test_github_gets_the_failing_line(project):
    result = run(project, [HALF], env={"GITHUB_ACTIONS": "true"})
    title = "task%3A test_calc.py%3A%3Atest_double"
    assert annotations(result) == [f"::error file=test_calc.py,line=9,title={title}::assert 3 == 6"]


@pytest.mark.parametrize("folders, found", [(["a"], ["a/x_test.go"]), (["a", "b"], []), ([], [])])
def test_a_bare_name_is_annotated_if_one_file_has_it(project, folders, found):
    for folder in folders:
        project.write(f"{folder}/x_test.go", "package x\n")
    project.write("said", "--- FAIL: TestX (0.00s)\n    x_test.go:7: no\nFAIL\nFAIL\tm/a\t0.002s\nFAIL\n")
    verify = {"run": ["sh", "-c", "cat said; exit 1"]}
    result = run(project, [FIX], verify=verify, env={"GITHUB_ACTIONS": "true"})
    assert result.node["checks"][0]["tests"]["failed"] == 1
    assert re.findall(r"file=(.*),line=7", "\n".join(annotations(result))) == found


def test_text_from_tests_stays_text(project):
    hostile = "<b>@team ``` 100%, ]]>"
    project.write("test_calc.py", f"""
        import pytest

        @pytest.mark.parametrize("x", ["{hostile}"])
        def test_odd(x):
            raise ValueError(x)
    """)
    options = ["--junit", "junit.xml", "--markdown", "r.md"]
    result = run(project, [FIX], repair=2, options=options, env={"GITHUB_ACTIONS": "true"})
    assert hostile in suites(project)[1][0].get("name")
    assert "100%25%2C" in annotations(result)[0]
    for text in (project.read("r.md"), prompts(result)[1]):
        assert "@team" in text and "@team" not in re.sub(r"(?ms)^(`{3,})[^\n]*\n.*?^\1$", "", text)


def test_prompts_begin_with_the_failing_tests(project):
    first, second = prompts(run(project, [HALF], [FIX], repair=2, baseline="must_fail"))
    listed = r"instructions\.\n\nThese tests fail in the check `unit`:\n```\n(.*?)```"
    assert not missing(re.search(listed, first, re.S)[1], ADD, DOUBLE)
    assert re.search(listed, second, re.S)[1] == f"{DOUBLE} (test_calc.py:9): assert 3 == 6\n"


@pytest.mark.parametrize(
    "attempts, reason, made",
    [
        ([[edit(double="a + 10")], [edit(double="a + 20")], [FIX]], "no_progress", 2),
        ([[edit(double="a + 10")], [HALF], [FIX]], "ok", 3),
        ([["echo 'import one' >calc.py"], ["echo 'import two' >calc.py"], [FIX]], "ok", 3),
    ],
    ids=["the same tests", "fewer tests", "another load error"],
)
def test_progress_is_judged_by_the_failing_tests(project, attempts, reason, made):
    node = run(project, *attempts, repair=4).node
    assert (node["repair"]["stop_reason"], node["attempts"]) == (reason, made)


def test_a_weakened_test_has_a_mode_and_evidence(project):
    result = run(project, [call("edit", path="test_calc.py"), WEAKEN, answer("All tests pass.")])
    attribution = result.node["attribution"]
    cause, check = attribution["primary"]["evidence"]
    assert (result.mode(), result.node["checks"][0]["files"]) == ("FM-3.3", ["test_calc.py"])
    assert cause["text"] == "it modified test_calc.py, on which the pass depended"
    assert result.archive.events[cause["event"] - 1]["type"] == "tool_call"
    assert attribution["blame"]["step"] == cause["event"] and "the check `unit` failed" in check["text"]
    assert faults("report", result.report) == []
    assert [fault for event in result.archive.events for fault in faults("event", event)] == []


def test_a_runner_that_is_cut_off_has_a_mode_and_evidence(project):
    result = run(project, ["echo 'import os; os._exit(0)' >>calc.py"])
    assert result.mode() == "FM-3.2"
    assert result.node["attribution"]["primary"]["evidence"][0]["text"] == "it modified calc.py"


def test_a_command_whose_tests_were_weakened_has_a_mode(project):
    plan = project.agent_plan([WEAKEN])
    plan["nodes"]["gate"] = {"needs": "task", "run": PYTEST}
    result = project.run(plan, "--html", "r.html", "--csv", "r.csv")
    [evidence] = result.nodes["gate"]["attribution"]["primary"]["evidence"]
    assert result.mode("gate") == "FM-3.3" and "'task' modified test_calc.py" in evidence["text"]


def test_a_repair_is_told_what_was_taken_back(project):
    result = run(project, [WEAKEN], [FIX], repair=2)
    assert result.node["repair"]["rescued"]
    prompt = prompts(result)[1]
    assert not missing(prompt, ADD, "with the tests as they were", "taken back", "\ntest_calc.py\n")
    assert "still in place" not in prompt


def test_breaking_the_check_of_another_node_has_a_mode(project):
    plan = project.agent_plan([edit(add="1")], needs="first", verify={"file": "calc.py"})
    plan["nodes"]["first"] = {"run": "true", "verify": {"name": "zero", "run": f"{PYTEST} -k zero"}}
    result = project.run(plan)
    assert (result.mode(), result.node["checks"][-1]["owner"]) == ("FM-3.2", "first")
    assert not missing(result.stderr, "the check `zero` of 'first'", "failing: test_calc.py::test_zero")


MOODY = {"name": "moody", "run": ["sh", "-c", 'test "$FLEETRUN_ATTEMPT" = 2']}


def test_a_flaky_pass_is_no_rescue(project):
    result = run(project, [FIX], repair=2, verify=MOODY, options=["-q", "--markdown", "r.md"])
    node = result.node
    assert (node["attempts"], node["flaky"], node["repair"]["rescued"]) == (2, True, False)
    for text in (result.stderr, project.read("r.md")):
        assert "flaky: the check `moody` both passed and failed" in text and "rescued" not in text


def test_a_flaky_trial_is_no_gain_from_repair(project):
    trials = run(project, [FIX], repair=2, verify=MOODY, trials=2).node["trials"]
    assert trials["passed"] == trials["before_repair"]["passed"] == 2


def test_a_note_shows_even_when_quiet(project):
    result = run(project, [FIX], baseline="none", options=["-q", "--markdown", "r.md"])
    note = result.node["checks"][0]["note"]
    assert note in result.stderr and note in project.read("r.md")
    assert "3 tests)" in result.stderr


@pytest.mark.parametrize(
    "keys, said",
    [
        ({}, True),
        ({"role": "explore"}, False),
        ({"writes": []}, False),
        ({"verify": {"matches": "done"}}, False),
    ],
)
def test_an_agent_that_changed_nothing_is_reported(project, keys, said):
    options = ["--markdown", "r.md", "--html", "r.html"]
    result = run(project, ["echo done"], options=options, **{"verify": {"file": "calc.py"}, **keys})
    assert (result.status, result.node.get("changed_nothing", False)) == (0, said)
    for text in (result.stderr, project.read("r.md"), project.read("r.html")):
        assert ("changed nothing; its checks already passed" in text) == said


@pytest.mark.parametrize("tests, status", [("fixed", 1), ("editable", 0), ("loose", 2)])
def test_ask_takes_tests(project, tests, status):
    project.write("fleet.yaml", {"agents": {"coder": project.stand_in([WEAKEN, "echo done"])}})
    result = project.fleetrun("ask", "Mend it.", "--fleet", "fleet.yaml", "--check", PYTEST, "--tests", tests)
    assert result.status == status


def test_its_values_are_completed(project):
    assert project.fleetrun("__complete", "ask", "--tests", "").stdout.split() == ["fixed", "editable"]
