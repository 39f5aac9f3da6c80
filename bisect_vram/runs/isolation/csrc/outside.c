/* What the journal needs to tell whether something outside the run had a say in it (a server, a kill or an edit),
 * and whether all its processes were measured. */
#include "files.h"
#include <netinet/in.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

/* Letters of guest/protocol.py's Entry. */
enum { FOUND = 'o', CONNECTED = 'c', LISTENED = 'b', SIGNALLED = 'k', KILLED = 'x', LOADED_TORCH = 'y' };

static void note_pair(char letter, long first, long second) {
    char text[48];
    snprintf(text, sizeof text, "%ld %ld", first, second);
    note((enum entry)letter, text);
}

/* The size and time of a file from before the run, so that the harness can tell if it has since gone or been swapped. */
void note_found(const char *name) {
    char text[PATH_MAX];
    struct stat status;
    if (syscall(SYS_newfstatat, AT_FDCWD, name, &status, 0) || !S_ISREG(status.st_mode)) return;
    struct timespec changed = status.st_ctim, written = status.st_mtim;
    if (changed.tv_sec != run_began.tv_sec ? changed.tv_sec > run_began.tv_sec : changed.tv_nsec > run_began.tv_nsec) return;
    long long size = status.st_size, time = written.tv_sec * 1000000000LL + written.tv_nsec;
    if (snprintf(text, sizeof text, "%lld@%lld %s", size, time, name) < PATH_MAX) note((enum entry)FOUND, text);
}

/* Every `import torch` opens this library, even in a Python that was told to load nothing of ours. */
void note_library(const char *path) {
    if (strstr(path, "/libtorch_global_deps.so")) note_pair(LOADED_TORCH, getpid(), 0);
}

static void note_port(char letter, int socket, const struct sockaddr *address) {
    struct stat status;
    int type = 0, saved = errno;
    socklen_t size = sizeof type;
    if (address && (address->sa_family == AF_INET || address->sa_family == AF_INET6) &&
        !getsockopt(socket, SOL_SOCKET, SO_TYPE, &type, &size) && type == SOCK_STREAM && !syscall(SYS_fstat, socket, &status))
        note_pair(letter, ntohs(((const struct sockaddr_in *)address)->sin_port), status.st_ino);
    errno = saved;
}

STAND_IN(int, connect, int socket, const struct sockaddr *address, socklen_t size) {
    note_port(CONNECTED, socket, address);
    return ORIGINAL(connect)(socket, address, size);
}

STAND_IN(int, listen, int socket, int backlog) {
    struct sockaddr_storage address;
    socklen_t size = sizeof address;
    int result = syscall(SYS_listen, socket, backlog);
    if (!result && !syscall(SYS_getsockname, socket, &address, &size)) note_port(LISTENED, socket, (void *)&address);
    return result;
}

/* Shells and programs such as `timeout` signal and reap processes where no Python sees it. */

STAND_IN(int, kill, pid_t process, int signal) {
    if (signal && process != getpid()) note_pair(SIGNALLED, process, signal);
    return syscall(SYS_kill, process, signal);
}

static pid_t reaped(pid_t process, int status, int *out) {
    if (process > 0 && WIFSIGNALED(status)) note_pair(KILLED, process, WTERMSIG(status));
    if (process > 0 && out) *out = status;
    return process;
}

STAND_IN(pid_t, wait4, pid_t process, int *out, int options, void *usage) {
    int status = 0;
    pid_t found = ORIGINAL(wait4)(process, &status, options, usage);
    return reaped(found, status, out);
}
STAND_IN(pid_t, wait3, int *out, int options, void *usage) { return our_wait4(-1, out, options, usage); }
STAND_IN(pid_t, waitpid, pid_t process, int *out, int options) { return our_wait4(process, out, options, NULL); }
