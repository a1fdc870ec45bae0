/* unit.h: cmocka, with the headers that it expects before it, and what the tables share. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <glib.h>
#include <stdbool.h>
#include <string.h>

/* cmocka's macro would hide the function in spec/text/failure.h. */
#undef fail

#define TEST(name) static void name(G_GNUC_UNUSED void **state)

/* Fails the test with a message, which should name the row or the seed. */
#define EXPECT(condition, ...) ((condition) ? (void)0 : unit_fail(__FILE__, __LINE__, __VA_ARGS__))

G_GNUC_PRINTF(3, 4)
G_NORETURN static inline void unit_fail(const char *file, int line, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vprint_error(format, arguments);
    va_end(arguments);
    print_error("\n");
    _fail(file, line);
    abort();
}

static inline const char *or_null(const char *text) {
    return text ? text : "(null)";
}

static inline bool contains(const char *text, const char *part) {
    return text && strstr(text, part);
}
