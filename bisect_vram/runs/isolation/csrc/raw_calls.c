/* System calls that change a file and pass no stand-in. A seccomp filter has the kernel hand them to us as a signal,
 * and we make them where they belong. There are two uses:
 *
 * - Where only this library guards the files, every such call is handed over. A static or Go program inherits that
 *   filter but not our handler, so it can read, and dies of SIGSYS before its first write.
 * - Elsewhere the kernel stops what we miss. But Rust's tempfile, with which safetensors saves, opens a file through
 *   the C library and renames it with a raw call, which would not find it in the shadow tree. So the calls of a
 *   library that has made such a file are handed over. */
#include "files.h"
#include <link.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <sys/prctl.h>

#define OUR_CALL 0x6276726d
#define MOST_LIBRARIES 16
#define ALL_THREADS 1 /* SECCOMP_FILTER_FLAG_TSYNC */
#define FULL_SPEED 4  /* SECCOMP_FILTER_FLAG_SPEC_ALLOW */
#define LOAD(field, offset) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field) + offset)
#define JUMP(test, value, yes, no) BPF_JUMP(BPF_JMP | test | BPF_K, (uint32_t)(value), yes, no)
#define ANSWER(action) BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_##action)
#define IF(value, action) JUMP(BPF_JEQ, value, 0, 1), ANSWER(action)
#define UNLESS(value, action) JUMP(BPF_JEQ, value, 1, 0), ANSWER(action)
#define IF_WRITING(call, argument) \
    JUMP(BPF_JEQ, call, 0, 4), LOAD(args[argument], 0), JUMP(BPF_JSET, O_ACCMODE | O_CREAT | O_TRUNC, 0, 1), \
        ANSWER(TRAP), ANSWER(ALLOW)
enum { IO_URING_SETUP = 425, OPENAT2 = 437, FCHMODAT2 = 452 }; /* Older headers lack them. */

/* The registers of a system call's arguments and result, and the calls that only x86 still has. */
#ifdef __x86_64__
#define ARCHITECTURE AUDIT_ARCH_X86_64
#define REGISTERS gregs
enum { FIRST = REG_RDI, SECOND = REG_RSI, THIRD = REG_RDX, FOURTH = REG_R10, FIFTH = REG_R8, RESULT = REG_RAX };
#define OLDER_CALLS(X) X(creat) X(rename) X(unlink) X(rmdir) X(mkdir) X(mknod) X(link) X(symlink) X(chmod) X(chown) X(lchown) \
    X(utime) X(utimes)
#else
#define ARCHITECTURE AUDIT_ARCH_AARCH64
#define REGISTERS regs
enum { FIRST, SECOND, THIRD, FOURTH, FIFTH, RESULT = FIRST };
#define OLDER_CALLS(X)
#endif
/* Each has a stand-in of the same name and arguments. */
#define CALLS(X) \
    OLDER_CALLS(X) X(renameat) X(renameat2) X(unlinkat) X(mkdirat) X(mknodat) X(linkat) X(symlinkat) X(truncate) \
    X(fchmod) X(fchmodat) X(fchown) X(fchownat) X(utimensat) X(setxattr) X(lsetxattr) X(removexattr) X(lremovexattr)
#define DECLARE(name) int stand_in_##name(long, long, long, long, long) __asm__(#name);
#define MAKE_IT(name) case SYS_##name: return stand_in_##name(first, second, third, fourth, fifth);
#define HAND_OVER(name) IF(SYS_##name, TRAP),
CALLS(DECLARE)

static bool catching_all;

/* Our own calls carry a mark as their sixth argument, and the filter lets them pass. The mark is never put in memory
 * and is wiped at once, or someone else's call could carry it by chance. */
long marked_call(long number, long first, long second, long third, long fourth, long fifth) {
#ifdef __x86_64__
    register long r10 __asm__("r10") = fourth, r8 __asm__("r8") = fifth;
    long result = number;
    __asm__ volatile("mov %[mark], %%r9d; syscall; xor %%r9d, %%r9d"
                     : "+a"(result) : "D"(first), "S"(second), "d"(third), "r"(r10), "r"(r8), [mark] "i"(OUR_CALL)
                     : "rcx", "r9", "r11", "cc", "memory");
#else
    register long result __asm__("x0") = first, x1 __asm__("x1") = second, x2 __asm__("x2") = third,
                  x3 __asm__("x3") = fourth, x4 __asm__("x4") = fifth, x8 __asm__("x8") = number;
    __asm__ volatile("movz x5, %[low]\n movk x5, %[high], lsl 16\n svc 0\n mov x5, xzr"
                     : "+r"(result)
                     : "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x8), [low] "i"(OUR_CALL & 0xffff), [high] "i"(OUR_CALL >> 16)
                     : "x5", "memory");
#endif
    long returned = result;
    return returned < 0 && returned > -4096 ? FAIL(-returned) : returned;
}

static int make_call(int number, long first, long second, long third, long fourth, long fifth) {
    if (number == SYS_fchmodat) fourth = 0; /* The C library's has flags, and the kernel's has none. */
    if (number == SYS_utimensat && !second) return futimens(first, (void *)third);
    switch (number) {
        CALLS(MAKE_IT)
#ifdef SYS_open
        case SYS_open: return open_at(AT_FDCWD, (const char *)first, second, third);
#endif
        case SYS_openat: return open_at(first, (const char *)second, third, fourth);
    }
    return FAIL(ENOSYS);
}

static void on_signal(int number, siginfo_t *signal, void *context) {
    __auto_type words = ((ucontext_t *)context)->uc_mcontext.REGISTERS;
    int saved = errno;
    int result = make_call(signal->si_syscall, words[FIRST], words[SECOND], words[THIRD], words[FOURTH], words[FIFTH]);
    words[RESULT] = result < 0 ? -errno : result;
    errno = saved;
}

/* A program may have taken the signal for itself, or blocked it in this thread. */
static void listen_for_signal(void) {
    sigset_t ours;
    sigemptyset(&ours);
    sigaddset(&ours, SIGSYS);
    sigaction(SIGSYS, &(struct sigaction){.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO}, NULL);
    sigprocmask(SIG_UNBLOCK, &ours, NULL);
}

static bool install(struct sock_filter *steps, size_t size) {
    struct sock_fprog program = {size / sizeof *steps, steps};
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    return !syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, ALL_THREADS | FULL_SPEED, &program) ||
           !syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, ALL_THREADS, &program); /* gVisor knows no other flag. */
}

void catch_all_raw_calls(void) {
    struct sock_filter steps[] = {
        LOAD(arch, 0), UNLESS(ARCHITECTURE, TRAP),
        LOAD(nr, 0),
        IF(IO_URING_SETUP, ERRNO | EROFS), /* A filter cannot see what these ask for, and programs do without them. */
        IF(OPENAT2, ERRNO | ENOSYS),
        IF(FCHMODAT2, ERRNO | ENOSYS),
        LOAD(args[5], 0), IF(OUR_CALL, ALLOW),
        LOAD(nr, 0),
        CALLS(HAND_OVER)
#ifdef SYS_open
        IF_WRITING(SYS_open, 1),
#endif
        IF_WRITING(SYS_openat, 2),
        ANSWER(ALLOW),
    };
    catching_all = syscall(IO_URING_SETUP, 0, NULL) && errno == EROFS; /* The filter was inherited. */
    if (!catching_all && variable(CATCH_VARIABLE) && !(catching_all = install(steps, sizeof steps))) {
        dprintf(2, "cannot guard the files: this kernel has no seccomp; --writable / lets the script change any\n");
        _exit(126);
    }
    expect_raw_calls();
}

void expect_raw_calls(void) {
    if (catching_all) listen_for_signal();
}

struct code {
    uintptr_t start, end;
};

/* Widens `code` from one address to the segment around it, if that is a library's. */
static int find_segment(struct dl_phdr_info *library, size_t size, void *found) {
    struct code *code = found;
    for (int index = 0; *library->dlpi_name && index < library->dlpi_phnum; index++) {
        const ElfW(Phdr) *segment = &library->dlpi_phdr[index];
        uintptr_t start = library->dlpi_addr + segment->p_vaddr, end = start + segment->p_memsz;
        if (segment->p_type == PT_LOAD && start <= code->start && code->start < end) {
            *code = (struct code){start, end};
            return !strstr(library->dlpi_name, LIBRARY_NAME) && !strstr(library->dlpi_name, "/libpython") ? 1 : -1;
        }
    }
    return 0;
}

/* A filter compares 32 bits at a time, so the range lies within one block of 4 GiB. */
static void trap(uintptr_t first, uintptr_t last) {
    struct sock_filter steps[] = {
        LOAD(nr, 0),
        JUMP(BPF_JEQ, SYS_renameat, 2, 0),
        JUMP(BPF_JEQ, SYS_renameat2, 1, 0),
        JUMP(BPF_JEQ, SYS_unlinkat, 0, 6),
        LOAD(instruction_pointer, 4),
        JUMP(BPF_JEQ, first >> 32, 0, 4),
        LOAD(instruction_pointer, 0),
        JUMP(BPF_JGE, first, 0, 2),
        JUMP(BPF_JGT, last, 1, 0),
        ANSWER(TRAP),
        ANSWER(ALLOW),
    };
    install(steps, sizeof steps);
}

void catch_raw_calls(void *caller) {
    static uintptr_t caught[MOST_LIBRARIES];
    struct code code = {(uintptr_t)caller, 0};
    if (catching_all) return listen_for_signal();
    if (dl_iterate_phdr(find_segment, &code) != 1) return;
    for (int index = 0; index < MOST_LIBRARIES && caught[index] != code.start; index++) {
        if (caught[index]) continue;
        listen_for_signal();
        for (uintptr_t at = code.start, last; at < code.end; at = last + 1)
            trap(at, last = (at | UINT32_MAX) < code.end ? at | UINT32_MAX : code.end);
        caught[index] = code.start;
        return;
    }
}
