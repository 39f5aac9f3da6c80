/* What generated stubs are made of; see calls.py. There are thousands, so they are kept cheap to compile. */
#include <stdbool.h>
#include <stddef.h>

void note(const char *kind, const char *format, ...);
void unknown_call(const char *name);
void written_by(const void *caller);

#if !defined(__clang__)
#pragma GCC optimize("O0")
#endif

#define STUB __attribute__((weak, visibility("default")))

static long ignore(void) { return 0; }

static long launch(void) {
    written_by(__builtin_return_address(0));
    return 0;
}

__attribute__((used)) static long report(bool *reported, const char *name, long status) {
    if (!*reported) unknown_call(name);
    *reported = true;
    return status;
}

static long no_workspace(const char *library) {
    static const char *last;
    if (library != last) note("estimate", "The workspace of %s is left out.", library);
    last = library;
    return 0;
}

static long went_well(int *info, int count) {
    while (info && count--) info[count] = 0;
    return 0;
}

#define IGNORED(name) STUB long name(void) __attribute__((alias("ignore")));
#define KERNEL(name) STUB long name(void) __attribute__((alias("launch")));

/* `static bool reported; return report(&reported, "name", status);`, which as C would take half of the whole build. */
#define UNKNOWN(name, status)                                                 \
    __asm__(".pushsection .data; 1: .byte 0; 2: .asciz \"" #name "\"; .text;" \
            ".weak " #name "; .type " #name ", @function;" #name ":;"         \
            "lea 1b(%rip), %rdi; lea 2b(%rip), %rsi; mov $" #status ", %edx; jmp report; .popsection");
