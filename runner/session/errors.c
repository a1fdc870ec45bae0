#include "runner/session/errors.h"

#include "spec/text/path.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

static const struct mask *error_mask;

void cli_mask_errors(const struct mask *mask) {
    error_mask = mask;
}

void cli_print_error(const char *text) {
    g_autofree char *masked = mask_text(error_mask, text);
    (void)fflush(stdout);
    (void)fputs(masked ?: text, stderr);
}

int cli_fail(enum exit_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *line = g_strdup_printf("fleetrun: error: %s\n", message);
    cli_print_error(line);
    return status;
}

bool cli_tell(bool ok, GError **error) {
    if (!ok)
        cli_fail(EXIT_FAULT, "%s", (*error)->message);
    g_clear_error(error);
    return ok;
}

bool cli_flush(void) {
    if (fflush(stdout) == 0 && !ferror(stdout))
        return true;
    struct pollfd out = {.fd = STDOUT_FILENO};
    return poll(&out, 1, 0) > 0 ||
           !cli_fail(EXIT_FAULT, "cannot write to stdout: %s", g_strerror(errno ?: EIO));
}

char *cli_show_path(const char *path) {
    g_autofree char *here = path_resolve(".", NULL);
    return g_strdup(path_within(here, path) ?: path);
}
