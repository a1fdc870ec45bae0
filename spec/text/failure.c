#include "spec/text/failure.h"

#include <errno.h>

#define FLEETRUN_ERROR g_quark_from_static_string("fleetrun")

bool fail(GError **error, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_propagate_error(error, g_error_new_valist(FLEETRUN_ERROR, 0, format, arguments));
    va_end(arguments);
    return false;
}

bool fail_errno(GError **error, const char *format, ...) {
    int cause = errno;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_set_error(error, FLEETRUN_ERROR, cause, "%s: %s", message, g_strerror(cause));
    return false;
}
