/* recorded.h: what a check's recorded result says, for prompts, attribution and reports alike. */
#pragma once

#include "spec/event/state.h"

/* "the check `NAME`", with its node if that is another. The caller frees it. */
char *recorded_title(const struct check_result *check);

/* The `index`th of its cases if that is a failure, else NULL. Failures come first. */
const json_t *recorded_failure(const struct check_result *check, size_t index);
/* Appends a line, after `prefix`, for each of its first `most` failing tests, and one that counts the rest.
 * Nothing if none is named. */
void recorded_list_failures(const struct check_result *check, size_t most, const char *prefix, GString *out);

/* Equal for two failures of a check that are the same: by the tests that fail where those are named, and else
 * by its output. The caller frees it. */
char *recorded_fingerprint(const struct check_result *check);
