/* Stand-ins for the C library's calls that look at files and folders. */
#include "files.h"
#include <pthread.h>

/* Declares `actual`, the path to give the kernel. */
#define LOOK(kind, folder, path, follow) \
    struct place place; \
    const char *actual = for_reading(kind, folder, path, follow, &place)
/* With AT_EMPTY_PATH, the empty path of a missing file would stand for the descriptor. */
#define LOOK_AT(folder, path, flags) \
    LOOK(STATUS, folder, path, !(flags & AT_SYMLINK_NOFOLLOW)); \
    if (actual != path && !*actual) return FAIL(ENOENT)

static int status_at(int folder, const char *path, void *status, int flags) {
    LOOK_AT(folder, path, flags);
    return syscall(SYS_newfstatat, folder, actual, status, flags);
}

/* Programs built for a C library before 2.33 call the names with an x. */
#define STATUSES(size) \
    STAND_IN(int, stat##size, const char *path, void *out) { return status_at(AT_FDCWD, path, out, 0); } \
    STAND_IN(int, lstat##size, const char *path, void *out) { return status_at(AT_FDCWD, path, out, AT_SYMLINK_NOFOLLOW); } \
    STAND_IN(int, fstatat##size, int at, const char *path, void *out, int flags) { return status_at(at, path, out, flags); } \
    STAND_IN(int, __xstat##size, int version, const char *path, void *out) { return our_stat##size(path, out); } \
    STAND_IN(int, __lxstat##size, int version, const char *path, void *out) { return our_lstat##size(path, out); } \
    STAND_IN(int, __fxstatat##size, int version, int at, const char *path, void *out, int flags) { \
        return status_at(at, path, out, flags); \
    } \
    STAND_IN(int, statfs##size, const char *path, void *out) { \
        LOOK(STATUS, AT_FDCWD, path, true); \
        return syscall(SYS_statfs, actual, out); \
    } \
    STAND_IN(int, statvfs##size, const char *path, void *out) { \
        LOOK(STATUS, AT_FDCWD, path, true); \
        return ORIGINAL(statvfs##size)(actual, out); \
    }
STATUSES()
STATUSES(64)

STAND_IN(int, statx, int folder, const char *path, int flags, unsigned mask, void *out) {
    LOOK_AT(folder, path, flags);
    return syscall(SYS_statx, folder, actual, flags, mask, out);
}

STAND_IN(int, faccessat, int folder, const char *path, int mode, int flags) {
    LOOK_AT(folder, path, flags);
    int result = flags ? ORIGINAL(faccessat)(folder, actual, mode, flags) : syscall(SYS_faccessat, folder, actual, mode);
    return result && errno == EROFS && rules ? 0 : result; /* The shadow tree will take the write. */
}
STAND_IN(int, access, const char *path, int mode) { return our_faccessat(AT_FDCWD, path, mode, 0); }
STAND_IN(int, eaccess, const char *path, int mode) { return our_faccessat(AT_FDCWD, path, mode, AT_EACCESS); }
STAND_IN(int, euidaccess, const char *path, int mode) { return our_eaccess(path, mode); }

STAND_IN(ssize_t, readlinkat, int folder, const char *path, char *out, size_t size) {
    LOOK(STATUS, folder, path, false);
    return syscall(SYS_readlinkat, folder, actual, out, size);
}
STAND_IN(ssize_t, readlink, const char *path, char *out, size_t size) { return our_readlinkat(AT_FDCWD, path, out, size); }

#define EXTENDED_ATTRIBUTES(prefix, follow) \
    STAND_IN(ssize_t, prefix##getxattr, const char *path, const char *key, void *out, size_t size) { \
        LOOK(STATUS, AT_FDCWD, path, follow); \
        return syscall(SYS_##prefix##getxattr, actual, key, out, size); \
    } \
    STAND_IN(ssize_t, prefix##listxattr, const char *path, char *out, size_t size) { \
        LOOK(STATUS, AT_FDCWD, path, follow); \
        return syscall(SYS_##prefix##listxattr, actual, out, size); \
    }
EXTENDED_ATTRIBUTES(, true)
EXTENDED_ATTRIBUTES(l, false)

/* The current folder may be in the shadow tree, which the script is never shown. */

static char *as_the_script_knows(char *path) {
    const char *name = path && attached() ? without_shadow(path) : path;
    return name == path ? path : memmove(path, name, strlen(name) + 1);
}

STAND_IN(int, chdir, const char *path) {
    LOOK(STATUS, AT_FDCWD, path, true);
    return syscall(SYS_chdir, actual);
}
STAND_IN(char *, getcwd, char *out, size_t size) { return as_the_script_knows(ORIGINAL(getcwd)(out, size)); }
STAND_IN(char *, __realpath_chk, const char *path, char *out, size_t size) {
    char resolved[PATH_MAX];
    LOOK(STATUS, AT_FDCWD, path, true);
    if (!as_the_script_knows(ORIGINAL(__realpath_chk)(actual, resolved, sizeof resolved))) return NULL;
    return out ? strcpy(out, resolved) : strdup(resolved);
}
STAND_IN(char *, realpath, const char *path, char *out) { return our___realpath_chk(path, out, PATH_MAX); }
STAND_IN(char *, canonicalize_file_name, const char *path) { return our_realpath(path, NULL); }

/* Listings. A folder that is in both trees is read from a merged copy, kept beside the C library's stream. */

static struct merged {
    DIR *stream;
    struct listing listing;
    size_t position;
    struct merged *next;
} *open_folders;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void take_lock(void) { pthread_mutex_lock(&lock); }
static void release_lock(void) { pthread_mutex_unlock(&lock); }
__attribute__((constructor)) static void survive_forks(void) { pthread_atfork(take_lock, release_lock, release_lock); }

static DIR *merge(DIR *stream) {
    char name[PATH_MAX];
    struct place place;
    int saved = errno;
    if (stream && attached() && rules->shadowed && !absolute(dirfd(stream), "", name) &&
        !locate(AT_FDCWD, name, true, &place) && place.shadow && place.real) {
        struct merged *folder = calloc(1, sizeof *folder);
        if (!folder) return stream;
        folder->stream = stream;
        list_merged(&place, &folder->listing);
        take_lock();
        folder->next = open_folders;
        open_folders = folder;
        release_lock();
    }
    errno = saved;
    return stream;
}

static struct merged *find(DIR *stream, bool and_remove) {
    if (!open_folders) return NULL;
    take_lock();
    struct merged **link = &open_folders;
    while (*link && (*link)->stream != stream) link = &(*link)->next;
    struct merged *folder = *link;
    if (folder && and_remove) *link = folder->next;
    release_lock();
    return folder;
}

static void forget(DIR *stream) {
    struct merged *folder = find(stream, true);
    if (folder) free(folder->listing.entries);
    free(folder);
}

STAND_IN(DIR *, opendir, const char *path) {
    LOOK(LISTING, AT_FDCWD, path, true);
    return merge(ORIGINAL(opendir)(actual));
}
STAND_IN(DIR *, fdopendir, int folder) {
    char name[PATH_MAX];
    if (attached() && !absolute(folder, "", name)) note_path(LISTING, AT_FDCWD, name);
    return merge(ORIGINAL(fdopendir)(folder));
}
STAND_IN(struct dirent64 *, readdir64, DIR *stream) {
    struct merged *folder = find(stream, false);
    if (!folder) return ORIGINAL(readdir64)(stream);
    return folder->position < folder->listing.count ? &folder->listing.entries[folder->position++] : NULL;
}
STAND_IN(struct dirent64 *, readdir, DIR *stream) { return our_readdir64(stream); }
STAND_IN(void, rewinddir, DIR *stream) {
    forget(stream);
    ORIGINAL(rewinddir)(stream);
    merge(stream);
}
STAND_IN(int, closedir, DIR *stream) {
    forget(stream);
    return ORIGINAL(closedir)(stream);
}

/* These walk folders inside the C library, where no stand-in sees which. */
#define WALKS(size) \
    STAND_IN(int, scandir##size, const char *path, void *out, void *filter, void *order) { \
        LOOK(LISTING, AT_FDCWD, path, true); \
        return ORIGINAL(scandir##size)(actual, out, filter, order); \
    } \
    STAND_IN(int, nftw##size, const char *path, void *visit, int most, int flags) { \
        LOOK(TREE, AT_FDCWD, path, true); \
        return ORIGINAL(nftw##size)(actual, visit, most, flags); \
    } \
    STAND_IN(int, glob##size, const char *pattern, int flags, void *on_error, void *out) { \
        note_path(UNKNOWN, AT_FDCWD, pattern); \
        return ORIGINAL(glob##size)(pattern, flags, on_error, out); \
    }
WALKS()
WALKS(64)

static __attribute__((noinline)) const char *library_path(const char *path) {
    static __thread char kept[PATH_MAX];
    if (!path || !strchr(path, '/')) return path;
    note_library(path);
    LOOK(CONTENT, AT_FDCWD, path, true);
    return actual == place.actual && place.shadow ? strcpy(kept, actual) : path;
}

/* The loader searches by who called it, so this must end in a jump: it keeps nothing on its own stack. */
STAND_IN(void *, dlopen, const char *path, int flags) { return ORIGINAL(dlopen)(library_path(path), flags); }
