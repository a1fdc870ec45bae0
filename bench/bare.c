/* bare.c: the least that running COUNT commands can cost. One thread a job, each of which only starts a
 * process and waits for it: no graph, no captured output, no record. */
#include <pthread.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_JOBS = 256 };

struct work {
    char **argv;
    atomic_long remaining;
    atomic_bool failed;
};

static bool command_passes(char **argv) {
    pid_t pid = 0;
    int status = 0;
    return posix_spawn(&pid, argv[0], NULL, NULL, argv, environ) == 0 && waitpid(pid, &status, 0) == pid &&
           status == 0;
}

static void *run_job(void *data) {
    struct work *work = data;
    while (atomic_fetch_sub(&work->remaining, 1) > 0)
        if (!command_passes(work->argv))
            work->failed = true;
    return NULL;
}

/* Returns 0 for what is not a number. */
static long parse_count(const char *text) {
    char *end = NULL;
    long count = strtol(text, &end, 10);
    return *end ? 0 : count;
}

int main(int argc, char **argv) {
    long jobs = argc > 3 ? parse_count(argv[1]) : 0;
    long count = argc > 3 ? parse_count(argv[2]) : 0;
    if (jobs < 1 || jobs > MAX_JOBS || count < 1) {
        fprintf(stderr, "usage: bare JOBS COUNT /PATH/TO/PROGRAM [ARGUMENT...], with 1 to %d jobs\n",
                MAX_JOBS);
        return 2;
    }

    struct work work = {.argv = argv + 3, .remaining = count};
    pthread_t threads[MAX_JOBS];
    long started = 0;
    while (started < jobs && pthread_create(&threads[started], NULL, run_job, &work) == 0)
        started++;
    for (long i = 0; i < started; i++)
        pthread_join(threads[i], NULL);

    if (started < jobs || work.failed) {
        fprintf(stderr, "bare: could not run %s %ld times on %ld threads\n", argv[3], count, jobs);
        return 1;
    }
    return 0;
}
