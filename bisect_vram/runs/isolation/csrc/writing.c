/* Stand-ins for the C library's calls that may change a file. */
#include "files.h"
#include <stdarg.h>
#include <sys/time.h>
#include <utime.h>

#define FOLLOWS(flags) (!((flags) & AT_SYMLINK_NOFOLLOW))

/* Evaluates `call`, which uses `folder` and `path`, with those pointed to where the change belongs. */
#define CHANGING(intent, follow, call) \
    ({ \
        struct place place; \
        long result = -1; \
        if (!attached()) result = (call); \
        else if (!locate(folder, path, follow, &place)) { \
            enum route route = route_of(&place, intent); \
            path = place.actual; \
            if (route != SHADOW) result = route == SKIP ? 0 : (call); \
            if (route == SHADOW || (route == TRY && result == -1 && refused())) \
                result = prepare(&place, intent) ? -1 : (call); \
        } \
        result; \
    })

/* Opening */

static bool only_reads(int flags) { return flags & O_PATH || !(flags & (O_ACCMODE | O_CREAT | O_TRUNC)); }

static enum intent intent_of(int flags) {
    if (flags & O_CREAT && flags & O_EXCL) return MAKE;
    return flags & O_TRUNC ? REPLACE : WRITE;
}

static int open_to_read(int folder, const char *path, int flags) {
    struct place place;
    enum entry kind = flags & (O_DIRECTORY | O_PATH) ? STATUS : CONTENT;
    return syscall(SYS_openat, folder, for_reading(kind, folder, path, !(flags & O_NOFOLLOW), &place), flags, 0);
}

int open_at(int folder, const char *path, int flags, mode_t mode) {
    if (only_reads(flags)) return open_to_read(folder, path, flags);
    enum intent intent = intent_of(flags);
    if (intent == MAKE) note_path(STATUS, folder, path);
    if (intent == WRITE && (flags & O_ACCMODE) != O_WRONLY) note_path(CONTENT, folder, path);
    const char *given = path;
    bool follow = intent != MAKE && !(flags & O_NOFOLLOW);
    int file = CHANGING(intent, follow, syscall(SYS_openat, folder, path, flags, mode));
    if (file < 0) note_path(STATUS, folder, given); /* Its folder may be there next time. */
    return file;
}

static int open_for(void *caller, const char *path, int flags, mode_t mode) {
    int file = open_at(AT_FDCWD, path, flags, mode);
    if (file >= 0 && intent_of(flags) == MAKE && attached() && rules->shadowed) catch_raw_calls(caller);
    return file;
}

#define MODE(flags) \
    ({ \
        va_list rest; \
        va_start(rest, flags); \
        mode_t mode = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0; \
        va_end(rest); \
        mode; \
    })
#define OPENS(size) \
    STAND_IN(int, open##size, const char *path, int flags, ...) { \
        return open_for(__builtin_return_address(0), path, flags, MODE(flags)); \
    } \
    STAND_IN(int, openat##size, int at, const char *path, int flags, ...) { return open_at(at, path, flags, MODE(flags)); } \
    STAND_IN(int, __open##size##_2, const char *path, int flags) { return open_at(AT_FDCWD, path, flags, 0); } \
    STAND_IN(int, __openat##size##_2, int at, const char *path, int flags) { return open_at(at, path, flags, 0); } \
    STAND_IN(int, creat##size, const char *path, mode_t mode) { \
        return open_at(AT_FDCWD, path, O_WRONLY | O_CREAT | O_TRUNC, mode); \
    }
OPENS()
OPENS(64)

static int flags_of(const char *mode) {
    int flags = strchr(mode, '+') ? O_RDWR : *mode == 'r' ? O_RDONLY : O_WRONLY;
    if (*mode != 'r') flags |= O_CREAT | (*mode == 'a' ? O_APPEND : O_TRUNC) | (strchr(mode, 'x') ? O_EXCL : 0);
    return flags | (strchr(mode, 'e') ? O_CLOEXEC : 0);
}

STAND_IN(FILE *, fopen, const char *path, const char *mode) {
    int file = open_at(AT_FDCWD, path, flags_of(mode), 0666);
    if (file < 0) return NULL;
    if (*mode == 'a' && !strchr(mode, '+')) lseek(file, 0, SEEK_END);
    FILE *stream = fdopen(file, mode);
    if (!stream) close(file);
    return stream;
}

/* The original must do the opening, so the file is first brought to where it may be opened. */
STAND_IN(FILE *, freopen, const char *path, const char *mode, FILE *stream) {
    struct place place;
    if (path && !only_reads(flags_of(mode))) {
        int file = open_at(AT_FDCWD, path, flags_of(mode) & ~O_EXCL, 0666);
        if (file < 0) return NULL;
        close(file);
        expect_raw_calls();
    }
    return ORIGINAL(freopen)(for_reading(CONTENT, AT_FDCWD, path, true, &place), mode, stream);
}
STAND_IN(FILE *, fopen64, const char *path, const char *mode) { return our_fopen(path, mode); }
STAND_IN(FILE *, freopen64, const char *path, const char *mode, FILE *stream) { return our_freopen(path, mode, stream); }

/* New names */

STAND_IN(int, mkdirat, int folder, const char *path, mode_t mode) {
    note_path(STATUS, folder, path);
    return CHANGING(CREATE, false, syscall(SYS_mkdirat, folder, path, mode));
}
STAND_IN(int, mknodat, int folder, const char *path, mode_t mode, dev_t device) {
    return CHANGING(S_ISREG(mode) || !(mode & S_IFMT) ? MAKE : CREATE, false, syscall(SYS_mknodat, folder, path, mode, device));
}
STAND_IN(int, symlinkat, const char *target, int folder, const char *path) {
    return CHANGING(CREATE, false, syscall(SYS_symlinkat, target, folder, path));
}
STAND_IN(int, mkdir, const char *path, mode_t mode) { return our_mkdirat(AT_FDCWD, path, mode); }
STAND_IN(int, mknod, const char *path, mode_t mode, dev_t device) { return our_mknodat(AT_FDCWD, path, mode, device); }
/* Programs built for a C library before 2.33 call these two. */
STAND_IN(int, __xmknod, int version, const char *path, mode_t mode, dev_t *device) { return our_mknod(path, mode, *device); }
STAND_IN(int, __xmknodat, int version, int folder, const char *path, mode_t mode, dev_t *device) {
    return our_mknodat(folder, path, mode, *device);
}
STAND_IN(int, mkfifoat, int folder, const char *path, mode_t mode) { return our_mknodat(folder, path, mode | S_IFIFO, 0); }
STAND_IN(int, mkfifo, const char *path, mode_t mode) { return our_mkfifoat(AT_FDCWD, path, mode); }
STAND_IN(int, symlink, const char *target, const char *path) { return our_symlinkat(target, AT_FDCWD, path); }

/* The C library's own versions open the file where no stand-in sees it. With `flags` of -1 this makes a folder. */
static int make_unique(char *pattern, int suffix, int flags) {
    char *letters = pattern + strlen(pattern) - suffix - 6;
    if (letters < pattern || strncmp(letters, "XXXXXX", 6)) return FAIL(EINVAL);
    for (;;) {
        if (syscall(SYS_getrandom, letters, 6, 0) != 6) return -1;
        for (int index = 0; index < 6; index++) letters[index] = 'a' + (unsigned char)letters[index] % 26;
        int result = flags == -1 ? our_mkdir(pattern, 0700)
                                 : open_at(AT_FDCWD, pattern, (flags & ~O_ACCMODE) | O_RDWR | O_CREAT | O_EXCL, 0600);
        if (result >= 0 || errno != EEXIST) return result;
    }
}
#define TEMPORARY_FILES(size) \
    STAND_IN(int, mkstemp##size, char *pattern) { return make_unique(pattern, 0, 0); } \
    STAND_IN(int, mkostemp##size, char *pattern, int flags) { return make_unique(pattern, 0, flags); } \
    STAND_IN(int, mkstemps##size, char *pattern, int suffix) { return make_unique(pattern, suffix, 0); } \
    STAND_IN(int, mkostemps##size, char *pattern, int suffix, int flags) { return make_unique(pattern, suffix, flags); } \
    STAND_IN(FILE *, tmpfile##size, void) { \
        char path[PATH_MAX]; \
        int file = join(path, attached() ? files_folder : P_tmpdir, "/XXXXXX", "") ? -1 : make_unique(path, 0, 0); \
        return file < 0 ? NULL : (syscall(SYS_unlinkat, AT_FDCWD, path, 0), fdopen(file, "w+")); \
    }
TEMPORARY_FILES()
TEMPORARY_FILES(64)
STAND_IN(char *, mkdtemp, char *pattern) { return make_unique(pattern, 0, -1) ? NULL : pattern; }

/* Named semaphores and shared memory. Before 2.34, the C library makes them partly through our stand-ins and partly
 * not, so another process would not find them. They are left wholly to the kernel, as they are since. */

#define UNWATCHED(library, name, ...) \
    ({ \
        static __typeof__(&our_##name) original; \
        if (!original) original = dlsym(dlopen(library, RTLD_LAZY), #name); \
        expect_raw_calls(); \
        standing_aside = true; \
        __auto_type result = original(__VA_ARGS__); \
        standing_aside = false; \
        result; \
    })
STAND_IN(void *, sem_open, const char *name, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    unsigned mode = flags & O_CREAT ? va_arg(rest, unsigned) : 0, value = flags & O_CREAT ? va_arg(rest, unsigned) : 0;
    va_end(rest);
    return UNWATCHED("libpthread.so.0", sem_open, name, flags, mode, value);
}
STAND_IN(int, sem_unlink, const char *name) { return UNWATCHED("libpthread.so.0", sem_unlink, name); }
STAND_IN(int, shm_open, const char *name, int flags, mode_t mode) { return UNWATCHED("librt.so.1", shm_open, name, flags, mode); }
STAND_IN(int, shm_unlink, const char *name) { return UNWATCHED("librt.so.1", shm_unlink, name); }

/* Removing, renaming and linking */

STAND_IN(int, unlinkat, int folder, const char *path, int flags) {
    struct place place;
    if (!attached()) return syscall(SYS_unlinkat, folder, path, flags);
    note_path(STATUS, folder, path);
    if (locate(folder, path, false, &place)) return -1;
    enum route route = route_of(&place, REMOVE);
    if (route != SHADOW) {
        int result = syscall(SYS_unlinkat, folder, place.actual, flags);
        if (!result || route == THROUGH || !refused()) return result;
    }
    return remove_in_shadow(&place, flags & AT_REMOVEDIR);
}
STAND_IN(int, unlink, const char *path) { return our_unlinkat(AT_FDCWD, path, 0); }
STAND_IN(int, rmdir, const char *path) { return our_unlinkat(AT_FDCWD, path, AT_REMOVEDIR); }
STAND_IN(int, remove, const char *path) { return !our_unlink(path) ? 0 : errno == EISDIR ? our_rmdir(path) : -1; }

/* What is read later under the new name is known by the old one. */
static void note_source(const struct place *source) {
    note_path(source->real && S_ISDIR(source->status.st_mode) ? TREE : CONTENT, AT_FDCWD, source->name);
}

STAND_IN(int, renameat2, int old_folder, const char *old, int folder, const char *path, unsigned flags) {
    struct place from, to;
    if (!attached()) return syscall(SYS_renameat2, old_folder, old, folder, path, flags);
    if (locate(old_folder, old, false, &from) || locate(folder, path, false, &to)) return -1;
    note_source(&from);
    if (route_of(&from, REMOVE) != SHADOW && route_of(&to, CREATE) != SHADOW) {
        int result = syscall(SYS_renameat2, AT_FDCWD, from.actual, AT_FDCWD, to.actual, flags);
        if (!result || !refused()) return result;
    }
    return rename_in_shadow(&from, &to, flags);
}
STAND_IN(int, renameat, int old_folder, const char *old, int folder, const char *path) {
    return our_renameat2(old_folder, old, folder, path, 0);
}
STAND_IN(int, rename, const char *old, const char *path) { return our_renameat2(AT_FDCWD, old, AT_FDCWD, path, 0); }

STAND_IN(int, linkat, int old_folder, const char *old, int folder, const char *path, int flags) {
    struct place from, to;
    if (!attached()) return syscall(SYS_linkat, old_folder, old, folder, path, flags);
    if (locate(old_folder, old, flags & AT_SYMLINK_FOLLOW, &from) || locate(folder, path, false, &to)) return -1;
    note_source(&from);
    enum route source = route_of(&from, REPLACE), target = route_of(&to, CREATE);
    if (source != SHADOW && target != SHADOW) {
        int result = syscall(SYS_linkat, AT_FDCWD, from.actual, AT_FDCWD, to.actual, flags);
        if (!result || !refused()) return result;
    }
    if ((source != THROUGH && prepare(&from, ALTER)) || (target != THROUGH && prepare(&to, CREATE))) return -1;
    return syscall(SYS_linkat, AT_FDCWD, from.actual, AT_FDCWD, to.actual, flags);
}
STAND_IN(int, link, const char *old, const char *path) { return our_linkat(AT_FDCWD, old, AT_FDCWD, path, 0); }

/* Sizes and attributes. Landlock does not guard most of these, so a descriptor that was opened to read counts too. */

static bool is_real_file(int file, char *name) {
    struct stat opened, named;
    return attached() && !absolute(file, "", name) && !syscall(SYS_fstat, file, &opened) && !status_of(name, &named) &&
           opened.st_ino == named.st_ino && opened.st_dev == named.st_dev && !has_prefix(WRITABLE, name);
}
#define BY_NAME_OR_DESCRIPTOR(by_name, by_descriptor) \
    char name[PATH_MAX]; \
    return is_real_file(file, name) ? (by_name) : (by_descriptor)

STAND_IN(int, truncate, const char *path, off_t size) {
    int folder = AT_FDCWD;
    return CHANGING(WRITE, true, syscall(SYS_truncate, path, size));
}
STAND_IN(int, truncate64, const char *path, off_t size) { return our_truncate(path, size); }

STAND_IN(int, fchmodat, int folder, const char *path, mode_t mode, int flags) {
    char target;
    if (!FOLLOWS(flags) && readlinkat(folder, path, &target, 1) > 0) return FAIL(ENOTSUP); /* A link has no mode. */
    return CHANGING(ALTER, true, syscall(SYS_fchmodat, folder, path, mode));
}
STAND_IN(int, chmod, const char *path, mode_t mode) { return our_fchmodat(AT_FDCWD, path, mode, 0); }
STAND_IN(int, lchmod, const char *path, mode_t mode) { return our_fchmodat(AT_FDCWD, path, mode, AT_SYMLINK_NOFOLLOW); }
STAND_IN(int, fchmod, int file, mode_t mode) { BY_NAME_OR_DESCRIPTOR(our_chmod(name, mode), syscall(SYS_fchmod, file, mode)); }

STAND_IN(int, fchownat, int folder, const char *path, uid_t user, gid_t group, int flags) {
    return CHANGING(ALTER, FOLLOWS(flags), syscall(SYS_fchownat, folder, path, user, group, flags));
}
STAND_IN(int, chown, const char *path, uid_t user, gid_t group) { return our_fchownat(AT_FDCWD, path, user, group, 0); }
STAND_IN(int, lchown, const char *path, uid_t user, gid_t group) {
    return our_fchownat(AT_FDCWD, path, user, group, AT_SYMLINK_NOFOLLOW);
}
STAND_IN(int, fchown, int file, uid_t user, gid_t group) {
    BY_NAME_OR_DESCRIPTOR(our_chown(name, user, group), syscall(SYS_fchown, file, user, group));
}

STAND_IN(int, utimensat, int folder, const char *path, const struct timespec *times, int flags) {
    return CHANGING(ALTER, FOLLOWS(flags), syscall(SYS_utimensat, folder, path, times, flags));
}
STAND_IN(int, futimens, int file, const struct timespec *times) {
    BY_NAME_OR_DESCRIPTOR(our_utimensat(AT_FDCWD, name, times, 0), syscall(SYS_utimensat, file, NULL, times, 0));
}
#define FINER(times) \
    (times ? (struct timespec[]){{times[0].tv_sec, times[0].tv_usec * 1000}, {times[1].tv_sec, times[1].tv_usec * 1000}} : NULL)
STAND_IN(int, utimes, const char *path, const struct timeval *times) { return our_utimensat(AT_FDCWD, path, FINER(times), 0); }
STAND_IN(int, futimes, int file, const struct timeval *times) { return our_futimens(file, FINER(times)); }
STAND_IN(int, lutimes, const char *path, const struct timeval *times) {
    return our_utimensat(AT_FDCWD, path, FINER(times), AT_SYMLINK_NOFOLLOW);
}
STAND_IN(int, utime, const char *path, const struct utimbuf *times) {
    return our_utimensat(AT_FDCWD, path, times ? (struct timespec[]){{times->actime, 0}, {times->modtime, 0}} : NULL, 0);
}

#define EXTENDED_ATTRIBUTES(prefix, follow) \
    STAND_IN(int, prefix##setxattr, const char *path, const char *key, const void *value, size_t size, int flags) { \
        int folder = AT_FDCWD; \
        return CHANGING(ALTER, follow, syscall(SYS_##prefix##setxattr, path, key, value, size, flags)); \
    } \
    STAND_IN(int, prefix##removexattr, const char *path, const char *key) { \
        int folder = AT_FDCWD; \
        return CHANGING(ALTER, follow, syscall(SYS_##prefix##removexattr, path, key)); \
    }
EXTENDED_ATTRIBUTES(, true)
EXTENDED_ATTRIBUTES(l, false)
STAND_IN(int, fsetxattr, int file, const char *key, const void *value, size_t size, int flags) {
    BY_NAME_OR_DESCRIPTOR(our_setxattr(name, key, value, size, flags), syscall(SYS_fsetxattr, file, key, value, size, flags));
}
STAND_IN(int, fremovexattr, int file, const char *key) {
    BY_NAME_OR_DESCRIPTOR(our_removexattr(name, key), syscall(SYS_fremovexattr, file, key));
}
