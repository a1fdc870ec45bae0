/* model.h: the hidden subcommand that is the agent behind `uses: openai` and `uses: anthropic`.
 *
 * It reads a prompt on stdin, talks to the model until that answers, and prints events as a `command` agent
 * does. It exits with 0 only after an answer. */
#pragma once

#define MODEL_COMMAND "__model"

int model_main(int argc, char **argv);
