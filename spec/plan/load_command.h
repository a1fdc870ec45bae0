/* load_command.h: reads a `run` value: a list of words, a string of them, or a script. */
#pragma once

#include "spec/plan/loader.h"

/* The words stay templates. `remedy` is the hint for text that only a shell could run. */
void read_words(struct loader *loader, const struct tree *value, const char *remedy, struct command *command);
/* The same, with their values filled in now. */
void read_fixed_words(struct loader *loader, const struct tree *value, const char *remedy,
                      struct strings *words);
void read_script(struct loader *loader, const struct tree *value, struct command *command);
