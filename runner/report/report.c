#include "runner/report/report.h"

#include "runner/store/files.h"

#include <math.h>

FILE *report_open(const char *path, GError **error) {
    int fd = files_create(path, O_WRONLY, error);
    return fd < 0 ? NULL : fdopen(fd, "w");
}

bool report_close(FILE *out, const char *path, GError **error) {
    bool failed = ferror(out);
    return (fclose(out) == 0 && !failed) || fail_errno(error, "cannot write %s", path);
}

bool report_save(report_writer *write, const struct run_state *state, const char *path, GError **error) {
    FILE *out = report_open(path, error);
    if (!out)
        return false;
    write(state, out);
    return report_close(out, path, error) && state_outputs_were_read(state, error);
}

void report_flush(GString *text, FILE *out) {
    (void)fwrite(text->str, 1, text->len, out);
    g_string_truncate(text, 0);
}

double report_round(double real) {
    return round(real * 1e9) / 1e9 + 0.0; /* the sum turns -0 into 0 */
}

void report_put_usage(GString *out, const struct usage *usage) {
    double cost = report_round(usage->cost);
    json_put_raw(out, "usage", "{");
    json_put_count(out, "input_tokens", usage->input_tokens);
    json_put_count(out, "output_tokens", usage->output_tokens);
    json_put_real(out, "cost", usage->unpriced ? NAN : cost);
    if (usage->unpriced && cost > 0)
        json_put_real(out, "known_cost", cost);
    g_string_append_c(out, '}');
}
