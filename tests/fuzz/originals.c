/* Any two texts, parted by a form feed, are restored or refused in every format. */
#include "tests/fuzz/fuzz.h"

#include "spec/plan/test_paths.h"
#include "verify/originals/originals.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const paths[] = {"package.json",   "pyproject.toml", "Cargo.toml",     "pom.xml",
                                        "setup.cfg",      "Makefile",       "CMakeLists.txt", "build.gradle",
                                        "vite.config.ts", "lib.rs",         "lib.py",         "README.md"};
    const uint8_t *mark = memchr(data, '\f', size);
    size_t first = mark ? (size_t)(mark - data) : size / 2, second = first + (mark != NULL);
    g_autoptr(GBytes) before = g_bytes_new(data, first), after = g_bytes_new(data + second, size - second);
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
        struct original original = original_of(paths[i], before, after);
        g_autoptr(GBytes) content = original.content;
        g_assert(original.kind == ORIGINAL_LOST || (original.kind == ORIGINAL_RESTORED) == (content != NULL));
        g_assert((original.kind == ORIGINAL_UNTOUCHED) == (original.part == NULL));
    }
    g_autofree char *path = g_strndup((const char *)data, MIN(size, 200));
    test_role_of(path ?: "");
    return 0;
}
