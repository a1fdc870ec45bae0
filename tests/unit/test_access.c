/* Which Host headers a server answers to, on loopback and on a network. No socket is opened. */
#include "runner/serve/access.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

static void test_hosts(G_GNUC_UNUSED void **state) {
    const struct access local = {.host = "127.0.0.1", .is_loopback = true},
                        shared = {.host = "given.invalid"};
    g_autofree char *machine = g_strconcat(g_get_host_name(), ".local:80", NULL);
    const struct {
        const char *host;
        bool local, shared;
    } rows[] = {
        {"127.0.0.1:8377", true, true},
        {"[::1]:8377", true, true},
        {"LocalHost", true, true},
        {"192.0.2.7:8377", false, true},
        {"[2001:db8::7]", false, true},
        {"given.invalid:1", false, true},
        {machine, false, true},
        {"other.invalid", false, false},
        {"127.0.0.1.other.invalid", false, false},
        {"localhost.other.invalid", false, false},
        {"other.invalid@localhost", false, false},
        {"localhost:port", false, false},
        {"[::1", false, false},
        {"", false, false},
        {NULL, false, false},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++)
        if (access_knows_host(&local, rows[i].host) != rows[i].local ||
            access_knows_host(&shared, rows[i].host) != rows[i].shared)
            fail_msg("row %zu", i);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_hosts)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
