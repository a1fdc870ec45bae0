/* script.h: rewrites a `shell: true` script so that its ${{ }} values reach bash as variables.
 * A value is never pasted into the script: at worst a misread context splits it into words. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Value N, from 1, is expected in this variable with N appended. */
#define SCRIPT_VARIABLE "FLEETRUN_VALUE_"

struct script_value {
    const char *placeholder; /* points into the script */
    size_t size;
    bool arithmetic; /* bash evaluates what stands here, so the value must be a whole number */
};

/* Returns the new script, and appends a `struct script_value` to `values` for each ${{ }}. */
char *script_rewrite(const char *script, GArray *values, GError **error);
