#include "attribution/mast.h"

const struct mast_mode mast_modes[MAST_MODES] = {
    [FM_1_1] = {"FM-1.1", "Disobey task specification", 11.8,
                "The agent's work breaks a requirement or constraint that the task states.",
                "state the required output or file in the prompt, with an example"},
    [FM_1_2] = {"FM-1.2", "Disobey role specification", 1.5,
                "The agent does what its role forbids, or takes over the duties of another role.",
                "ask only for what the role allows, or give the node a role that allows it"},
    [FM_1_3] =
        {"FM-1.3", "Step repetition", 15.7,
         "The agent does again what it has already done, though nothing has changed and nothing new comes of "
         "it.",
         "say in the prompt what to do when a step fails; if it is waiting on purpose, raise `max_repeats`"},
    [FM_1_4] = {"FM-1.4", "Loss of conversation history", 2.8,
                "The agent loses part of its context, and acts as if recent steps had never happened.",
                "split the task into nodes that each fit the context"},
    [FM_1_5] =
        {"FM-1.5", "Unaware of termination conditions", 12.4,
         "The agent goes on working when it should have seen that the task was done, or could not be done.",
         "say in the prompt when the task is done; if it is simply large, split it or raise the limit"},
    [FM_2_1] = {"FM-2.1", "Conversation reset", 2.2,
                "The conversation starts over from its opening for no reason, and the progress made is lost.",
                "split the task, so that finished steps arrive as a need's output"},
    [FM_2_2] = {"FM-2.2", "Fail to ask for clarification", 6.8,
                "The agent lacks a fact or meets an unclear request, and guesses where it should have asked.",
                "put the missing fact into the prompt"},
    [FM_2_3] =
        {"FM-2.3", "Task derailment", 7.4,
         "The agent drifts from the task's goal, and spends its steps on something that was not asked for.",
         "name the files and the goal in the prompt, and nothing else"},
    [FM_2_4] = {"FM-2.4", "Information withholding", 0.85,
                "The agent knows something that others need for their decisions, and leaves it out of what "
                "it tells them.",
                "ask for every error met to be listed in the answer"},
    [FM_2_5] = {"FM-2.5", "Ignored other agent's input", 1.9,
                "The agent is given a finding or advice by another, and neither acts on it nor says why not.",
                "make the finding plainer or use another agent, and have a check enforce it if none does"},
    [FM_2_6] = {"FM-2.6", "Reasoning-action mismatch", 13.2,
                "What the agent does differs from what it reasons, or from what it says that it did.",
                "add a check for what the agent claims to have done"},
    [FM_3_1] = {"FM-3.1", "Premature termination", 6.2,
                "The agent stops before the goal is met, or before it has handed over what was asked for.",
                "say in the prompt what must be true before it stops"},
    [FM_3_2] = {"FM-3.2", "No or incomplete verification", 8.2,
                "The work is taken as done though it was not checked, or was checked only in part.",
                "name the test command in the prompt, and let the role use the shell to run it"},
    [FM_3_3] = {"FM-3.3", "Incorrect verification", 9.1,
                "The work was checked, but the check was wrong or its result misread, so that faulty work "
                "was approved.",
                "have the agent run the same command as the check, not a test of its own choosing"},
};
