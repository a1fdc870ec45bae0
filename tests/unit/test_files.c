#include "runner/store/files.h"

#include "tests/unit/unit.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

/* The kernel kills the writer once it has written four bytes. */
static void die_while_replacing(const char *path) {
    pid_t writer = fork();
    if (!writer) {
        (void)signal(SIGXFSZ, SIG_DFL);
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){4, 4});
        _exit(files_replace(path, "too long", 8, NULL));
    }
    int status = 0;
    waitpid(writer, &status, 0);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGXFSZ);
}

TEST(a_killed_writer_leaves_the_file_as_it_was) {
    g_autofree char *folder = g_dir_make_tmp(NULL, NULL),
                    *path = g_build_filename(folder, "new", "file", NULL), *text = NULL;
    die_while_replacing(path);
    assert_false(g_file_test(path, G_FILE_TEST_EXISTS));
    assert_true(files_replace(path, "old", 3, NULL));
    die_while_replacing(path);
    assert_true(g_file_get_contents(path, &text, NULL, NULL));
    assert_string_equal(text, "old");
    assert_true(files_remove(folder, NULL));
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_killed_writer_leaves_the_file_as_it_was)};
    return cmocka_run_group_tests_name("files", tests, NULL, NULL);
}
