#include "runner/report/report.h"

#include "runner/store/files.h"

bool report_save(report_writer *write, const struct run_state *state, const char *path, GError **error) {
    int fd = files_create(path, O_WRONLY, error);
    FILE *out = fd < 0 ? NULL : fdopen(fd, "w");
    if (!out)
        return false;
    write(state, out);
    bool failed = ferror(out);
    return (fclose(out) == 0 && !failed) || fail_errno(error, "cannot write %s", path);
}

void report_flush(GString *text, FILE *out) {
    (void)fwrite(text->str, 1, text->len, out);
    g_string_truncate(text, 0);
}
