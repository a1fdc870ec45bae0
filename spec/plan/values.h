/* values.h: reads the plain values in a plan: text, templates, numbers, durations and variables. */
#pragma once

#include "spec/plan/form.h"

/* These return NULL, false or -1 after a diagnostic. */
const char *text_of(struct loader *loader, const struct tree *value); /* with its ${{ }} filled in now */
bool template_is_sound(struct loader *loader, const struct tree *at, const char *template);
bool number_of(struct loader *loader, const struct tree *value, gint64 least, gint64 most, gint64 *number);
int choice_of(struct loader *loader, const struct tree *value, const char *what, const char *const *choices);

value_reader read_text, read_template, read_regex, read_flag, read_positive, read_duration, read_variables,
    read_secrets, read_strings, read_amount, read_size, read_budget, read_effort;
