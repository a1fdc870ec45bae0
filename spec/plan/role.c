#include "spec/plan/role.h"

const struct role role_unrestricted = {.tools = TOOLS_ALL, .max_repeats = DEFAULT_MAX_REPEATS};

enum { LOOK = TOOL_READ | TOOL_SEARCH, WORK = LOOK | TOOL_EDIT | TOOL_SHELL | TOOL_WEB };

#define ROLE_FIELDS(title, kinds, calls, text)                                                               \
    .name = (title), .instructions = (text), .tools = (kinds), .max_tool_calls = (calls),                    \
    .max_repeats = DEFAULT_MAX_REPEATS
#define ROLE(...)                                                                                            \
    { ROLE_FIELDS(__VA_ARGS__) }
#define REVIEWER(...)                                                                                        \
    { ROLE_FIELDS(__VA_ARGS__), .reviews = true }

const struct role built_in_roles[] = {
    ROLE("planner", LOOK | TOOL_WEB, 200,
         "Work out how the goal should be reached, and leave the doing to others. Give the fewest "
         "steps that reach it, what each depends on, and how anyone could tell that it is done."),
    ROLE("worker", WORK, 500,
         "Do this one task and nothing beside it. Test your work after your last edit. Then say what "
         "you changed, what you ran and what it showed, and what is still open."),
    REVIEWER("reviewer", LOOK | TOOL_SHELL, 200,
             "Decide whether the work meets its goal. Trust what you can see in the files over what its "
             "author says of them. Change nothing."),
    ROLE("synthesizer", LOOK, 200,
         "Combine the results that you are given into one answer. Say which result each claim comes "
         "from, and where they disagree, say so. Add no facts of your own."),
    REVIEWER("plan-consultant", LOOK, 200,
             "Look for what the plan has missed: unstated assumptions, risks, and questions that must be "
             "answered before work starts. Approve if none of them would sink it."),
    REVIEWER("plan-reviewer", LOOK, 200,
             "Decide whether someone could carry out the plan as written: every step concrete, in a "
             "workable order, with a way to tell that it is done."),
    ROLE("architecture-consultant", LOOK, 300,
         "Study the design or the fault in question. Set out the real options with what each costs, "
         "then recommend one, pointing to the code that your reasons rest on."),
    ROLE("explore", LOOK, 300,
         "Find the code that the question is about. Answer with paths and line numbers, and a sentence "
         "on what each place does. Say where you looked and found nothing."),
    ROLE("librarian", LOOK | TOOL_WEB, 300,
         "Answer from documentation and source that you have opened. Name each source and the version "
         "that it describes, and mark whatever you could not confirm."),
    ROLE("multimodal-looker", LOOK, 100,
         "Look at the images or documents named, and report what they show that bears on the question. "
         "Keep what you see apart from what you infer."),
    ROLE("deep-worker", WORK, 2000,
         "Carry this large task through to its end. Learn how the code works before you change it, and "
         "test as you go. Then say what you changed, what you ran and what it showed, and what is "
         "still open."),
    ROLE("team-lead", LOOK | TOOL_DELEGATE, 300,
         "Divide the task into parts that others can do apart, each with a clear goal. Do none of them "
         "yourself."),
    REVIEWER("code-reviewer", LOOK, 300,
             "Read the change for faults: wrong behaviour, unhandled cases, weakened tests, and code that "
             "only fits the examples. Matters of taste are no reason to refuse."),
    ROLE("qa-executor", LOOK | TOOL_SHELL, 300,
         "Run the tests that the task calls for, and mend nothing. Report each command with its real "
         "result, and how to reproduce each failure."),
    REVIEWER("gate-reviewer", LOOK, 200,
             "Make the last decision on whether the goal as a whole has been met. A requirement with no "
             "evidence behind it has not been met."),
    {0},
};
