/* renames.h: lets a job rename a folder on an overlay in a user namespace, where the kernel refuses
 * `redirect_dir` and so answers EXDEV for any folder that the lower layer has.
 *
 * A seccomp filter pauses each rename while a thread of ours looks at it and, if need be, copies the folder
 * up. The kernel then makes the call as it was given, so this neither allows nor forbids anything. */
#pragma once

/* Serves whatever the calling thread starts from now on. It needs CAP_SYS_ADMIN in its user namespace, and
 * the /proc of its own PID namespace. If the kernel refuses, as under another listener, nothing changes. */
void renames_serve(void);
/* Waits until no folder is half copied up, which a caller that was killed does not wait for. */
void renames_settle(void);
