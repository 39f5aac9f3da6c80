/* Rust's tempfile, with which safetensors saves, opens a file through the C library and then renames it with a raw
 * system call, which would not find it in the shadow tree. So once a library has made such a file, the kernel is
 * asked to hand us the renames and removals that come straight from that library's code. */
#include "files.h"
#if defined __x86_64__ || defined __aarch64__
#include <link.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <sys/prctl.h>

#define MOST_LIBRARIES 16
#define ALL_THREADS 1 /* SECCOMP_FILTER_FLAG_TSYNC */
#define FULL_SPEED 4  /* SECCOMP_FILTER_FLAG_SPEC_ALLOW */
#define LOAD(field, offset) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field) + offset)
#define JUMP(test, value, yes, no) BPF_JUMP(BPF_JMP | test | BPF_K, (uint32_t)(value), yes, no)

struct code {
    uintptr_t start, end;
};

/* The registers of a system call's arguments and result. */
#ifdef __x86_64__
#define REGISTERS gregs
enum { FIRST = REG_RDI, SECOND = REG_RSI, THIRD = REG_RDX, FOURTH = REG_R10, FIFTH = REG_R8, RESULT = REG_RAX };
#else
#define REGISTERS regs
enum { FIRST, SECOND, THIRD, FOURTH, FIFTH, RESULT = FIRST };
#endif

static void make_call(int number, siginfo_t *signal, void *context) {
    __auto_type words = ((ucontext_t *)context)->uc_mcontext.REGISTERS;
    int saved = errno, folder = words[FIRST], result;
    const char *path = (const char *)words[SECOND];
    if (signal->si_syscall == SYS_unlinkat) result = our_unlinkat(folder, path, words[THIRD]);
    else {
        unsigned flags = signal->si_syscall == SYS_renameat2 ? words[FIFTH] : 0;
        result = our_renameat2(folder, path, words[THIRD], (const char *)words[FOURTH], flags);
    }
    words[RESULT] = result ? -errno : 0;
    errno = saved;
}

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
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {sizeof steps / sizeof *steps, steps};
    if (syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, ALL_THREADS | FULL_SPEED, &program))
        syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, ALL_THREADS, &program); /* gVisor knows no other flag. */
}

void catch_raw_calls(void *caller) {
    static uintptr_t caught[MOST_LIBRARIES];
    struct code code = {(uintptr_t)caller, 0};
    if (dl_iterate_phdr(find_segment, &code) != 1) return;
    for (int index = 0; index < MOST_LIBRARIES && caught[index] != code.start; index++) {
        if (caught[index]) continue;
        sigaction(SIGSYS, &(struct sigaction){.sa_sigaction = make_call, .sa_flags = SA_SIGINFO}, NULL);
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
        for (uintptr_t at = code.start, last; at < code.end; at = last + 1)
            trap(at, last = (at | UINT32_MAX) < code.end ? at | UINT32_MAX : code.end);
        caught[index] = code.start;
        return;
    }
}
#else
void catch_raw_calls(void *caller) {}
#endif
