/* format.h: what each kind of shared file provides. Texts have no byte-order mark, and a file that is not
 * there is an empty text. */
#pragma once

#include <glib.h>
#include <stdbool.h>

enum restoration {
    RESTORATION_NEEDLESS,
    RESTORATION_DONE,    /* `out` holds `after`, with the test parts of `before` */
    RESTORATION_PARTIAL, /* `out` holds that as far as it can be had */
    RESTORATION_UNPARSED,
};

typedef enum restoration restorer(const char *before, const char *after, GString *out);

restorer restore_package_json, restore_pyproject, restore_cargo_manifest, restore_cargo_config, restore_pom,
    restore_setup_cfg, restore_makefile, restore_cmake, restore_gradle, restore_vite, restore_rust,
    restore_rust_examples, restore_python_examples, restore_prose_examples;

/* Deeper nesting counts as not parsing. */
enum { NESTING_LIMIT = 100 };
