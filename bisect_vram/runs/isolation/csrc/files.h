/* A library that every process of a run preloads. It lists what is read, and sends to a shadow tree the writes that
 * no overlay takes. Its folder, which $BISECT_VRAM_FILES names, holds:
 *
 *   rules    `struct rules`, shared by all the processes
 *   journal  entries of one letter, a name and a zero byte; guest/protocol.py has the letters
 *   shadow/  what the run wrote, at the paths that it used
 *   gone/    a file for each real path that the run removed, named by its hash and holding the path
 *
 * It calls the kernel directly, since most of the C library's names for files are its own stand-ins. */
#pragma once
#undef _FORTIFY_SOURCE
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define EXPORT __attribute__((visibility("default")))
/* Defines a function of the C library under another name in C, so that it cannot clash with a header. */
#define STAND_IN(type, name, ...) \
    EXPORT type our_##name(__VA_ARGS__) __asm__(#name); \
    type our_##name(__VA_ARGS__)
#define ORIGINAL(name) \
    ({ \
        static void *found; \
        (__typeof__(&our_##name))(found ? found : (found = dlsym(RTLD_NEXT, #name))); \
    })
#define FAIL(code) (errno = (code), -1)
#define FILES_VARIABLE "BISECT_VRAM_FILES"
#define CATCH_VARIABLE "BISECT_VRAM_CATCH_RAW_CALLS"
#define syscall(...) FIVE_WORDS(__VA_ARGS__, 0, 0, 0, 0, 0, 0)
#define FIVE_WORDS(number, a, b, c, d, e, ...) marked_call(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e))

struct rules {
    volatile char shadowed; /* the shadow tree is not empty */
    volatile char lost;     /* the journal lacks an entry */
    char redirect_all;      /* there are no overlays, so no write may be tried where it is aimed */
    char prefixes[];        /* each is a letter of `enum prefix`, a path and a zero byte; an empty one ends them */
};
/* The kernel leaves a cache of DOWNLOADS writable. What its library fetches lies under the prefixes FETCHED. */
enum prefix { WRITABLE = 'w', DOWNLOADS = 'd', FETCHED = 'f', NOT_INPUT = 'n' };
enum entry {
    CONTENT = 'r', STATUS = 's', LISTING = 'l', TREE = 't', PROGRAM = 'e', VARIABLE = 'v', UNSEEN_VARIABLES = 'h',
    UNKNOWN = '?'
};

/* journal.c */
extern struct rules *rules; /* null in a process that is no part of a run */
extern char files_folder[PATH_MAX], shadow_root[PATH_MAX];
extern struct timespec run_began;
extern __thread bool standing_aside; /* while it is set, this thread's calls go straight to the kernel */
bool attached(void);
bool has_prefix(enum prefix kind, const char *name);
uint64_t hash_of(const char *text);
const char *variable(const char *name);
void note(enum entry kind, const char *name);
void note_path(enum entry kind, int folder, const char *path);

/* view.c: the real tree with the shadow tree laid over it */
struct place {
    char name[PATH_MAX];   /* absolute and without links, as the script knows it */
    char actual[PATH_MAX]; /* what to give the kernel */
    struct stat status;
    bool shadow;    /* it is in the shadow tree */
    bool real;      /* it is in the real tree, and has not been removed */
    bool reachable; /* its place in the real tree still counts: its folder is real, and it was not removed */
};
struct listing {
    struct dirent64 *entries;
    size_t count;
};
#define EXISTS(place) ((place)->shadow || (place)->real)
int join(char *out, const char *first, const char *second, const char *third);
int status_of(const char *path, struct stat *status);
const char *without_shadow(const char *path);
int absolute(int folder, const char *path, char *out);
void marker_of(const char *name, char *out);
int locate(int folder, const char *path, bool follow, struct place *place);
const char *for_reading(enum entry kind, int folder, const char *path, bool follow, struct place *place);
int list_actual(const char *path, struct listing *listing);
int list_merged(const struct place *place, struct listing *listing);

/* shadow.c: changes to that view */
/* MAKE is for a file that must be new, CREATE for any other new name or the target of a move, ALTER for attributes. */
enum intent { WRITE, REPLACE, MAKE, CREATE, ALTER, REMOVE };
enum route { THROUGH, TRY, SHADOW, SKIP }; /* TRY: an overlay may take it. SKIP: it succeeds, and nothing changes */
enum route route_of(const struct place *place, enum intent intent);
bool refused(void);
int prepare(struct place *place, enum intent intent);
int remove_in_shadow(struct place *place, bool folder);
int rename_in_shadow(struct place *from, struct place *to, unsigned flags);

/* writing.c */
int open_at(int folder, const char *path, int flags, mode_t mode);

/* outside.c */
void note_found(const char *name);
void note_library(const char *path);

/* raw_calls.c */
long marked_call(long number, long, long, long, long, long); /* what `syscall` means here */
void catch_all_raw_calls(void);
void catch_raw_calls(void *caller);
void expect_raw_calls(void); /* before a call of the C library that changes a file by itself */
