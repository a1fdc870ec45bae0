"""The plans in the manual work as printed. A block that opens with `# NAME` is a file beside them."""

import re

import pytest
from support import REPOSITORY

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]
FILE_NAME = re.compile(r"# (\S+)\n")


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```$", page.read_text(), re.M | re.S)


def plans(with_agents):
    return [
        pytest.param(page, text, id=f"{page.stem}-{number}")
        for page in PAGES
        for number, (language, text) in enumerate(blocks(page), 1)
        if language == "yaml" and "nodes:" in text and not FILE_NAME.match(text)
        if with_agents == ("prompt:" in text)
    ]


def lay_out(project, page, plan):
    for _, text in blocks(page):
        if named := FILE_NAME.match(text):
            project.write(named[1], text[named.end():])
    project.write("plan.yaml", plan)


@pytest.mark.parametrize("page, plan", plans(with_agents=False))
def test_a_plan_of_commands_passes(project, page, plan):
    lay_out(project, page, plan)
    result = project.fleetrun("plan.yaml", "--json")
    assert result.status == 0, result
    assert "passed" in result.statuses.values()


@pytest.mark.parametrize("page, plan", plans(with_agents=True))
def test_a_plan_with_agents_has_no_errors(project, page, plan):
    lay_out(project, page, plan)
    result = project.fleetrun("check", "plan.yaml")
    assert result.status == 0, result


def test_the_dry_run_says_what_the_manual_shows(project):
    page = REPOSITORY / "docs/cache.md"
    (_, plan), _, (_, shown) = blocks(page)
    lay_out(project, page, plan)
    assert project.fleetrun("plan.yaml").status == 0
    project.write("words.txt", "fig\n")
    assert project.fleetrun("plan.yaml", "--dry-run").stdout == shown


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for target, heading in re.findall(r"\]\((?!https?:)([^)#]*)(?:#([^)]+))?\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if heading:
            titles = re.findall(r"^#+ (.*)", path.read_text(), re.M)
            assert heading in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]
