/* For LD_PRELOAD: makes fleetrun's syncs or renames fail. The programs that it starts are left alone.
 *
 *   FAULT_CALLS  `sync`, `rename`, or `flagged` for the renames that have flags
 *   FAULT_LOG    a file that gains a byte at each such call, so that threads and forks count together
 *   FAULT_AT     the call that fails, from 1; every call if it is not set
 *   FAULT_ERRNO  how it fails; if it is not set, fleetrun is killed there
 */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static long count_call(const char *path) {
    int log = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
    if (log < 0 || write(log, ".", 1) != 1)
        abort();
    long number = lseek(log, 0, SEEK_CUR);
    close(log);
    return number;
}

static bool fails(const char *kind) {
    const char *calls = getenv("FAULT_CALLS"), *log = getenv("FAULT_LOG"), *at = getenv("FAULT_AT"),
               *code = getenv("FAULT_ERRNO");
    if (!calls || !log || strcmp(calls, kind) != 0 || strcmp(program_invocation_short_name, "fleetrun") != 0)
        return false;
    long number = count_call(log);
    if (at && number != strtol(at, NULL, 10))
        return false;
    if (code)
        errno = (int)strtol(code, NULL, 10);
    else
        raise(SIGKILL);
    return true;
}

/* glibc's names for the parameters are reserved ones. */
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
int fsync(int file) {
    return fails("sync") ? -1 : (int)syscall(SYS_fsync, file);
}

int fdatasync(int file) {
    return fails("sync") ? -1 : (int)syscall(SYS_fdatasync, file);
}

int syncfs(int file) {
    return fails("sync") ? -1 : (int)syscall(SYS_syncfs, file);
}

int renameat2(int from_folder, const char *from, int to_folder, const char *to, unsigned flags) {
    if (fails("rename") || (flags && fails("flagged")))
        return -1;
    return (int)syscall(SYS_renameat2, from_folder, from, to_folder, to, flags);
}

int renameat(int from_folder, const char *from, int to_folder, const char *to) {
    return renameat2(from_folder, from, to_folder, to, 0);
}

int rename(const char *from, const char *to) {
    return renameat2(AT_FDCWD, from, AT_FDCWD, to, 0);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
