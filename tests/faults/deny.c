/* `deny [namespaces] [landlock] -- COMMAND...` runs a command as a container or an old kernel would. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/sched.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Makes a system call fail: always, or if `flags` is given, when its first argument has one of them. */
static void deny(int call, unsigned flags, int error) {
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args)),
        BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, flags, 0, flags != 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof steps / sizeof *steps, steps};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter))
        exit(126);
}

int main(int argc, char **argv) {
    int at = 1;
    for (; at < argc && strcmp(argv[at], "--") != 0; at++) {
        if (strcmp(argv[at], "landlock") == 0) {
            deny(SYS_landlock_create_ruleset, 0, ENOSYS);
        } else {
            deny(SYS_unshare, 0, EPERM);
            deny(SYS_mount, 0, EPERM);
            deny(SYS_clone, CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID, EPERM);
            deny(SYS_clone3, 0, ENOSYS);
        }
    }
    if (at + 1 < argc)
        execv(argv[at + 1], argv + at + 1);
    return 127;
}
