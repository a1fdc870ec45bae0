"""Checks read what a person would read: the text without a terminal's escape sequences."""

import pytest

from support import MIB
from test_floods import peak_memory

FAILS = {
    "colour": "\x1b[1;31mFAIL\x1b[0m a",
    "within the word": "\x1b[31mFA\x1b[m\x1b[KIL a",
    "colons": "\x1b[38:2::255:0:0mFAIL\x1b[4:0m a",
    "tput": "\x1b(B\x1b[mFAIL\x1b[m\x0f a",
    "link": "\x1b]8;;file:///a\x1b\\FAIL\x1b]8;;\x1b\\ a",
    "title": "\x1b]0;tests\x07FAIL a",
    "cursor": "\x1b7\x1b[?25l\x1b[2 qFAIL a\x1b8",
    "return": "10%\r\x1b[KFAIL a",
    "erased line": "10%\x1b[2KFAIL a",
    "first column": "10%\x1b[1G\x1b[0KFAIL a",
    "far left": "10%\x1b[1000DFAIL a",
    "unclosed link": "\x1b]8;;file\nFAIL a\n\x07",
    "cut sequence": "\x1b[3\nFAIL a\x1b",
}
CHECK_OF_LOG = {"nodes": {"task": {"run": "true", "verify": [{"file": "log", "not_matches": "^FAIL"}]}}}
SECRET = "ghp_abcdefghijklmnop"


def judged(project, text, *checks, **options):
    """The results of these checks on a node that prints `text`, which is also in the file `log`."""
    project.write("log", text.encode())
    return project.run({"nodes": {"task": {"run": "cat log", "verify": checks}}}, **options).node["checks"]


def passes(project, text, *checks):
    return [check["passed"] for check in judged(project, text, *checks)]


@pytest.mark.parametrize("line", FAILS.values(), ids=FAILS)
def test_every_kind_of_check_sees_through_them(project, line):
    sources = ({}, {"run": "cat log"}, {"file": "log"})
    checks = [{**source, key: "^FAIL a$"} for key in ("matches", "not_matches") for source in sources]
    found = judged(project, f"ok\n{line}\nend\n", *checks)
    assert [check["passed"] for check in found] == [True] * 3 + [False] * 3
    for check in found[3:]:
        assert check["message"].endswith("at: FAIL a")
        assert "FAIL a" in check["output"] and "\x1b" not in check["output"]


def test_the_codes_themselves_match_nothing(project):
    text = "\x1b[2K\x1b[1G\x1b[32m\x1b]8;;http://error\x07ok\x1b]8;;\x07\n\x1b[0m\n"
    checks = [{"matches": r"\Aok\z"}, {"not_matches": "error"}, {"matches": r"\d+"}]
    assert passes(project, text, *checks) == [True, True, False]


def test_a_pattern_that_names_the_escape_byte_sees_it(project):
    names = [r"\e", r"\x1b", r"\x1B", r"\x{1b}", r"\033", r"\o{33}", r"\c[", "[[:cntrl:]]", r"[\x00-\x1f]"]
    checks = [{"matches": name + r"\[31mFAIL"} for name in names] + [{"not_matches": r"\e"}]
    assert passes(project, "\x1b[31mFAIL", *checks) == [True] * len(names) + [False]
    assert passes(project, "\x1b[31mC:\\else", {"matches": r"^C:\\else"}) == [True]


def test_coloured_output_is_json_but_a_coloured_file_is_not(project):
    text = '\x1b[1;39m{\x1b[34;1m"n"\x1b[0m: \x1b[0;39m3\x1b[0m}\x1b[0m\n'
    fits, strict = ({"schema": {"properties": {"n": {"minimum": least}}}} for least in (3, 4))
    assert passes(project, text, fits, strict, {"file": "log", **fits}) == [True, False, False]


def test_colours_do_not_make_failures_differ(project):
    digests = set()
    for text in ("FAIL a in 12 ms", "\x1b[31mFAIL\x1b[m a in \x1b[2m15 ms\x1b[m\n\x1b[m"):
        project.write("log", text.encode())
        events = project.run_node(run="cat log", verify=[{"matches": "PASS"}]).archive.events
        digests |= {event["digest"] for event in events if event["type"] == "check_finished"}
    assert len(digests) == 1


def test_the_evidence_of_a_long_log_has_its_coloured_failure(project):
    filler = "\x1b[32mok\x1b[m, and some more words\n" * 100_000
    text = f"ok\n\x1b[31mnot ok\x1b[m 7\n{filler * 2}the end"
    (check,) = judged(project, text, {"file": "log", "not_matches": "^not ok"})
    assert "not ok 7" in check["output"] and check["output"].endswith("\nthe end")


@pytest.mark.parametrize("shift", range(-4, 3))
def test_a_match_may_straddle_the_pieces_that_are_searched(project, shift):
    text = "\x1b[m" + "x" * (4 * MIB + shift - 2) + "\r\n\x1b[31mé\x1b[mFAIL\r\n" + "y" * MIB
    false_edges = r"^$|^FAIL|\Ay|x\z|é$"
    checks = [{"matches": r"(?<=x\r\n)^éFAIL$"}, {"not_matches": false_edges}, {"not_matches": "éF"}]
    found = judged(project, text, *({"file": "log", **check} for check in checks))
    assert [check["passed"] for check in found] == [True, True, False]
    assert found[2]["message"].endswith("at: éFAIL")


def test_memory_does_not_follow_the_size_of_a_coloured_log(project):
    with open(project.root / "log", "wb") as log:
        log.writelines([b"plain\n" * MIB, *[b"\x1b[32mok\x1b[0m a test passed\n" * 40_000] * 200])
        log.write(b"\x1b[31mFAIL\x1b[m a\n")
    project.write("plan.yaml", CHECK_OF_LOG)
    process = project.start("plan.yaml", "--json")
    peak = peak_memory(process)
    assert project.finish(process).node["checks"][0]["message"].endswith("at: FAIL a")
    assert peak < 100 * MIB
    (project.root / "log").unlink()


@pytest.mark.parametrize("code", ["\x1b[31m", "\x1b[38:5:1m", "\x1b]8;;a\x1b\\", "\x1b[m\x0f"])
@pytest.mark.parametrize("padding", [0, 190, 5 * MIB])
def test_stripping_reveals_no_secret(project, code, padding):
    text = f"FAIL{' ' * padding}{SECRET[:6]}{code}{SECRET[6:]} \x1b[{SECRET}"
    project.write("log", text.encode())
    result = project.run(CHECK_OF_LOG, env={"MY_TOKEN": SECRET})
    assert result.status == 1 and "***" in result.node["checks"][0]["output"]
    assert SECRET[:6] not in result.console and SECRET[6:] not in result.console


@pytest.mark.parametrize("code", ["\x1b[38:5:1m", "\x1b]8;;a\x1b\\", "\x1b[m\x0f"])
def test_a_secret_that_a_command_splits_is_masked(project, code):
    project.write("log", f"{SECRET[:6]}{code}{SECRET[6:]}".encode())
    node = {"run": ["sh", "-c", "cat log; cat log >&2; false"]}
    result = project.run({"nodes": {"task": node}}, "-v", env={"MY_TOKEN": SECRET})
    assert (result.node["output"], result.node["stderr"]) == ("***", "***")
    assert SECRET[6:] not in result.console
