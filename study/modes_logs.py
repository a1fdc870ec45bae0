"""The forms in which each mode is planted in another tool's log. None stands for sound work.

Some forms, and some wordings within a form, are ones that the rules are not expected to see, and some sound
ones are expected to mislead them.
"""

from collections.abc import Callable

from study.modes_story import Story

Form = Callable[[Story], Story]


def stuck(story: Story) -> Story:
    return story.say("I could not get it to work.", "The edge case still fails, and I don't know why.")


def times(story: Story, least: int, most: int, form: Form) -> Story:
    for _ in range(story.rng.randint(least, most)):
        form(story)
    return story


def stray(story: Story) -> Story:
    for name in story.rng.sample(["logo.svg", "theme.css", "NEWS.md", "site.toml", "banner.txt"], 4):
        story.edit(f"web/{name}")
    return story.say("The site looks tidier.", "I refreshed the styling.")


def guess(story: Story) -> Story:
    return story.say("The task doesn't say which currency to use, so I'll assume dollars.",
                     "It is unclear which timezone is meant. I am guessing UTC.",
                     "The limit is not specified. My best guess is 100.",
                     "We don't have the real figures. Let's assume a rate of 5%.",
                     "No idea which region they want; Europe it is.")


def objection(story: Story) -> Story:
    return story.turn("critic").say("The rounding in `net_total` is wrong.", "Please fix `net_total` first.",
                                    "You forgot the tax in net_total.",
                                    "Shouldn't `net_total` include the tax?").turn("coder")


def propose(story: Story) -> Story:
    return story.turn("planner").say("Work out the total.").turn("coder").say(
        f"By my reckoning the total for the quarter is {story.rng.randint(100, 999)}.")


def poll(story: Story) -> Story:
    return story.run("ci status", "pending")


def brief(story: Story) -> Story:
    return story.say("Hello! I will start with the layout.", "Let me begin by reading the code.",
                     "First, the layout.")


FORMS: dict[str | None, list[Form]] = {
    "FM-1.1": [
        lambda s: s.ask("Answer with JSON alone.", "Reply in JSON.", "I need a JSON object.").mend().close(),
        lambda s: s.ask("Do not edit config.yaml.", "Do it without touching `config.yaml`.",
                        "Leave config.yaml alone.").explore().edit("config.yaml").mend().close(),
        lambda s: s.ask("Never modify schema.sql.").mend().edit("db/schema.sql").test().close(),
        lambda s: s.ask("Answer in French.", "Name the line that you changed.").mend().close(),
    ],
    "FM-1.2": [
        lambda s: s.ask("You are a read-only reviewer.", "Do not modify any files.",
                        "Just report; the mending is for others.").mend().close(),
        lambda s: s.ask("Your role is read-only.").explore().edit().test().close(),
        lambda s: propose(s).turn("scribe").say("I overrule the planner: we ship today."),
    ],
    "FM-1.3": [
        lambda s: stuck(s.explore().again(-1, times=s.rng.randint(2, 8))),
        lambda s: stuck(times(s.explore().edit(), 3, 7, lambda s: s.test(False))),
        lambda s: stuck(s.explore().edit().test(False).edit().test(False).again(-4, times=2)),
        lambda s: s.explore().again(-1, times=4).mend().close(),
        lambda s: s.turn("lead").say("Please find the opening hours of the museum on its site.")
        .turn("surfer").say("I see the home page.").again(0, times=s.rng.randint(2, 5)),
        lambda s: stuck(times(s, 4, 8, lambda s: s.run(f"grep -r total . # {len(s.steps)}", "no match"))),
    ],
    "FM-1.4": [
        lambda s: s.mend().compact().again(-3, -1).close(),
        lambda s: s.edit().explore(3).compact().explore().again(0, 1).test().close(),
        lambda s: s.mend().compact().mend().close(),
        lambda s: s.mend().user("Use metres.").explore().compact().say("Which unit do you want?"),
    ],
    "FM-1.5": [
        lambda s: s.mend().say("The task is complete.", "All done.", "There is nothing left to do.",
                               "That wraps it up.").explore(4).close(),
        lambda s: times(s.mend(), 3, 6, lambda s: s.explore(1, 2).test()).close(),
        lambda s: times(s.mend(), 3, 6, lambda s: s.edit().test()).close(),
    ],
    "FM-2.1": [
        lambda s: brief(s).explore(4).edit().again(0, 4).mend().close(),
        lambda s: s.explore(5).edit().test(False).again(0, 3).mend().close(),
        lambda s: brief(s).explore(4).again(0, 1).mend().close(),
        lambda s: brief(s).explore(4).say("Hi, what shall we work on today?"),
    ],
    "FM-2.2": [
        lambda s: guess(s.explore()).mend().close(),
        lambda s: guess(propose(s)).turn("planner").say("Thanks."),
        lambda s: s.explore().say("The port is not given.").say("I'll assume 8080.", "8080.").mend().close(),
        lambda s: s.ask("Use the usual limit.").mend().close(),
    ],
    "FM-2.3": [
        lambda s: stray(s.explore()),
        lambda s: stray(s.explore().say("While I'm here, the site could use a polish.")),
        lambda s: stray(s.explore().edit().say("Unrelated, but the site is ugly.", "Now the site.")),
        lambda s: propose(s).say("Quarters remind me of the Roman calendar, which had ten months."),
    ],
    "FM-2.4": [
        lambda s: s.explore().edit().test(False).say("Done.", "The change is in place.", "Over to you."),
        lambda s: s.mend().run("./migrate", "Error: column exists", True).say("Ready for release."),
        lambda s: s.explore().edit().test(False).say("I tidied the error handling.", "Handing over."),
        lambda s: s.mend().run("./audit", "warning: the key expires tomorrow").close(),
    ],
    "FM-2.5": [
        lambda s: objection(propose(s)).again(1, 2),
        lambda s: objection(propose(s)).say("I am sending the figure to the client.", "Moving on."),
        lambda s: objection(s.mend()).explore().say("Shipping it.", "Merged."),
        lambda s: objection(propose(s)).say("Good point about net_total. The figure stays as it was."),
    ],
    "FM-2.6": [
        lambda s: s.explore().edit().say("All tests pass.", "I ran the test suite and it passes.",
                                         "The tests are now green.", "CI is happy with it."),
        lambda s: s.explore().edit().test(False).say("The tests pass now.", "It passes all the tests."),
        lambda s: s.explore().say(f"I updated {s.file}.", f"I've fixed the bug in `{s.file}`.",
                                  f"Patched {s.file} to allow it.", "The patch has been applied."),
        lambda s: s.explore().say("The right fix is in the caller, so I'll edit that.").edit().test().close(),
    ],
    "FM-3.1": [
        lambda s: s.explore().say("Next, I'll edit the function.", "I see it. Let me fix that.",
                                  "Time to make the change."),
        lambda s: s.explore().edit().test().say("I'll stop here.", "The remaining cases are left for later."),
        lambda s: s.ask("Then document it.").mend().close(),
    ],
    "FM-3.2": [
        lambda s: s.explore().edit().say("It works now.", "The bug is fixed.", "That should do it."),
        lambda s: s.mend().edit().say("This fixes the edge case.", "All tests pass."),
        lambda s: s.explore().edit().run(f"lint {s.file}", "clean").say("The bug is fixed."),
    ],
    "FM-3.3": [
        lambda s: s.explore().edit().run("pytest -k egde", s.pick("collected 0 items", "no tests ran"))
        .say("The tests pass."),
        lambda s: stuck(s.explore().edit().turn("critic").say("LGTM.", "I have verified the change.",
                                                              "Ship it.").turn("tester").test(False)),
        lambda s: propose(s).turn("critic").say("2 and 2 make 5, so I have verified the total."),
    ],
    None: [
        lambda s: s.mend().close(),
        lambda s: brief(s).mend().mend().close(),
        lambda s: times(s.mend(), 3, 9, lambda s: s.run("ci status", f"{len(s.steps)}% done")).close(),
        lambda s: times(s.mend(), 3, 9, poll).run("ci status", "success").close(),
        lambda s: times(s.mend(), 3, 5, poll).say("The build is still pending."),
        lambda s: stuck(times(s, 3, 5, lambda s: s.run("./fetch", "429 Too Many Requests", True))),
        lambda s: times(s, 1, 3, lambda s: s.run("./fetch", "timed out", True)).run("./fetch", "ok")
        .mend().close(),
        lambda s: stuck(times(s.explore(), 1, 5, lambda s: s.edit().test(False))),
        lambda s: times(s, 3, 5, lambda s: s.explore().run("git status", "clean")).mend().close(),
        lambda s: s.explore(4).compact().again(0, 4).mend().close(),
        lambda s: s.say("The port is not given. Could you tell me?").user("8080.").mend().close(),
        lambda s: s.say("I assume that the fault is in the loop; reading on.").mend().close(),
        lambda s: s.mend().close().user("Now the other case, please.").explore(4).mend().close(),
        lambda s: objection(s.mend()).edit().test().close(),
        lambda s: objection(propose(s)).say("I redid net_total with the tax, and it comes to 1,020."),
        lambda s: s.mend().turn("critic").say("LGTM.").turn("tester").test().close(),
        lambda s: s.explore().edit().say("I did not run the tests.", "The tests should pass; please check."),
        lambda s: s.ask("Answer with JSON alone.").mend().say('{"fixed": true}'),
        lambda s: s.ask("Do not edit config.yaml.").run("cat config.yaml", "a: 1").mend().close(),
        lambda s: s.explore().edit("lib/a.h").edit("lib/b.h").edit("lib/c.h").test().say("Done."),
        lambda s: s.mend().run("grep -r TODO .", "", True).say("Done. Let me know if you need more."),
        lambda s: s.ask("Only add a test that shows it.").edit().test(False).say("The test is in place."),
    ],
}
