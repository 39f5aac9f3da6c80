/* Where a change goes, and making it in the shadow tree. Nothing here changes a real path that is not writable. */
#include "files.h"
#include <sys/sendfile.h>

static bool ends_with(const char *text, const char *end) {
    return strlen(text) >= strlen(end) && !strcmp(text + strlen(text) - strlen(end), end);
}

static int check_empty(const char *folder, const struct place *merged) {
    struct listing listing = {0};
    int result = merged ? list_merged(merged, &listing) : list_actual(folder, &listing);
    free(listing.entries);
    return result ? -1 : listing.count ? FAIL(ENOTEMPTY) : 0;
}

/* A cache of downloads may grow, but what is in it stays as it is: a script may save its model where it loaded it. */
static bool is_part_of_a_download(const struct place *place, enum intent intent) {
    const char *name = place->name, *last = strrchr(name, '/') + 1;
    if (!has_prefix(FETCHED, name)) return false;
    if (ends_with(name, ".lock") || ends_with(name, ".incomplete") || ends_with(name, ".partial")) return true;
    if (strstr(name, "/snapshots/")) return !place->real && intent == CREATE;
    if (place->real && S_ISDIR(place->status.st_mode)) return intent != REMOVE || !check_empty(name, NULL);
    if (!place->real || (strstr(name, "/refs/") && intent != REMOVE)) return true;
    bool named_by_content = strlen(last) >= 40 && !last[strspn(last, "0123456789abcdef")];
    if (named_by_content && S_ISREG(place->status.st_mode) && intent != ALTER) return false;
    struct timespec changed = place->status.st_ctim;
    return changed.tv_sec != run_began.tv_sec ? changed.tv_sec > run_began.tv_sec : changed.tv_nsec > run_began.tv_nsec;
}

static bool starts_with(const char *text, const char *start) { return !strncmp(text, start, strlen(start)); }

/* /dev is the drivers', which make their nodes there and set their modes. Files and removals are still discarded. */
static enum route route_in_dev(const struct place *place, enum intent intent) {
    bool file = place->real ? S_ISREG(place->status.st_mode) : intent != CREATE;
    return file || intent == REMOVE ? SHADOW : THROUGH;
}

enum route route_of(const struct place *place, enum intent intent) {
    if (!place->reachable || place->shadow) return SHADOW;
    if (has_prefix(WRITABLE, place->name)) return THROUGH;
    if (starts_with(place->name, "/dev/") && !starts_with(place->name, "/dev/shm/")) return route_in_dev(place, intent);
    mode_t mode = place->real ? place->status.st_mode : S_IFREG;
    if (!S_ISREG(mode) && !S_ISDIR(mode) && !S_ISLNK(mode)) { /* A copy of a device, pipe or socket leads nowhere. */
        if (intent == WRITE || intent == REPLACE) return THROUGH;
        if (intent == ALTER) return SKIP;
    }
    if (has_prefix(DOWNLOADS, place->name)) return is_part_of_a_download(place, intent) ? THROUGH : SHADOW;
    return rules->redirect_all ? SHADOW : TRY;
}

/* How a mount turns a change down: it is read-only, the owner is unknown in the namespace, or a move leaves it. */
bool refused(void) {
    return errno == EROFS || errno == EOVERFLOW || errno == EACCES || errno == EPERM || errno == EXDEV || errno == EBUSY;
}

/* What the user could not do for real fails here too. */
static int check_permission(const struct place *place, bool of_its_folder) {
    char path[PATH_MAX];
    if (place->shadow || !place->reachable) return 0;
    strcpy(path, place->name);
    if (of_its_folder) strrchr(path, '/')[1] = 0;
    return syscall(SYS_faccessat, AT_FDCWD, path, W_OK) && errno == EACCES ? -1 : 0;
}

/* Gives the place's path in the shadow tree, and makes the folders above it. */
static int make_room(const struct place *place, char *path) {
    if (join(path, shadow_root, place->name, "")) return -1;
    rules->shadowed = true;
    for (char *slash = path + strlen(shadow_root); (slash = strchr(slash + 1, '/'));) {
        *slash = 0;
        int failed = syscall(SYS_mkdirat, AT_FDCWD, path, 0755) && errno != EEXIST;
        *slash = '/';
        if (failed) return -1;
    }
    return 0;
}

static int hide(const struct place *place) {
    char path[PATH_MAX];
    if (!place->real) return 0;
    if (make_room(place, path)) return -1;
    marker_of(place->name, path);
    long file = syscall(SYS_openat, AT_FDCWD, path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (file < 0) return -1;
    syscall(SYS_write, file, place->name, strlen(place->name));
    return syscall(SYS_close, file);
}

static int copy_range(int from, int to, off_t at, off_t end) {
    if (end < 0 || lseek(to, at, SEEK_SET) < 0) return -1;
    while (at < end)
        if (sendfile(to, from, &at, end - at) <= 0) return -1;
    return 0;
}

/* Holes stay holes, if the kernel can say where they are. gVisor finds data even at the end of a file. */
static int copy_bytes(int from, int to, off_t size) {
    for (off_t at, end = 0; end < size;) {
        if ((at = lseek(from, end, SEEK_DATA)) < 0) return errno == ENXIO ? ftruncate(to, size) : copy_range(from, to, end, size);
        if (copy_range(from, to, at, end = lseek(from, at, SEEK_HOLE)) || end <= at) return -1;
    }
    return 0;
}

/* One file or link, a folder without its content, or a pipe or the like that is being moved. */
static int copy_one(const char *from, const char *to, const struct stat *status, bool content) {
    if (S_ISDIR(status->st_mode))
        return syscall(SYS_mkdirat, AT_FDCWD, to, status->st_mode | S_IRWXU) && errno != EEXIST ? -1 : 0;
    if (S_ISLNK(status->st_mode)) {
        char target[PATH_MAX] = "";
        if (syscall(SYS_readlinkat, AT_FDCWD, from, target, sizeof target - 1) < 0) return -1;
        return syscall(SYS_symlinkat, target, AT_FDCWD, to);
    }
    if (!S_ISREG(status->st_mode)) return syscall(SYS_mknodat, AT_FDCWD, to, status->st_mode, status->st_rdev);
    int source = content ? syscall(SYS_openat, AT_FDCWD, from, O_RDONLY | O_CLOEXEC) : -1;
    if (content && source < 0) return -1;
    int copy = syscall(SYS_openat, AT_FDCWD, to, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    int result = copy < 0 ? -1 : content ? copy_bytes(source, copy, status->st_size) : 0, saved = errno;
    syscall(SYS_fchmod, copy, status->st_mode & 07777);
    syscall(SYS_utimensat, copy, NULL, ((struct timespec[]){status->st_atim, status->st_mtim}), 0);
    syscall(SYS_close, source);
    syscall(SYS_close, copy);
    errno = saved;
    return result;
}

/* Several processes may copy one file at once. The first whole copy is the one that they all use. */
static int copy_up(struct place *place, bool content) {
    char path[PATH_MAX], partial[PATH_MAX], suffix[32];
    if (make_room(place, path)) return -1;
    if (place->real && !place->shadow) {
        bool regular = S_ISREG(place->status.st_mode);
        snprintf(suffix, sizeof suffix, "/.copying-%ld", (long)syscall(SYS_gettid));
        strcpy(partial, path);
        *strrchr(partial, '/') = 0;
        if (strlen(partial) + sizeof suffix > PATH_MAX) return FAIL(ENAMETOOLONG);
        int result = copy_one(place->name, regular ? strcat(partial, suffix) : path, &place->status, content);
        if (regular && !result) result = syscall(SYS_linkat, AT_FDCWD, partial, AT_FDCWD, path, 0);
        int saved = errno;
        if (regular) syscall(SYS_unlinkat, AT_FDCWD, partial, 0);
        if (result && saved != EEXIST) return FAIL(saved);
    }
    strcpy(place->actual, path);
    return 0;
}

/* Points `actual` into the shadow tree, where the call can now be made. */
int prepare(struct place *place, enum intent intent) {
    if ((intent == MAKE || intent == CREATE) && EXISTS(place)) return FAIL(EEXIST);
    if (intent == ALTER && !EXISTS(place)) return FAIL(ENOENT);
    if (intent != ALTER && check_permission(place, !EXISTS(place))) return -1;
    return copy_up(place, intent != REPLACE);
}

int remove_in_shadow(struct place *place, bool folder) {
    char path[PATH_MAX];
    if (!EXISTS(place)) return FAIL(ENOENT);
    if (folder != S_ISDIR(place->status.st_mode)) return FAIL(folder ? ENOTDIR : EISDIR);
    if (check_permission(place, true) || (folder && check_empty(NULL, place)) || hide(place)) return -1;
    if (!place->shadow) return 0;
    return join(path, shadow_root, place->name, "") ? -1 : syscall(SYS_unlinkat, AT_FDCWD, path, folder * AT_REMOVEDIR);
}

static int copy_up_tree(struct place *place) {
    struct listing listing = {0};
    struct place *child = malloc(sizeof *child);
    char path[PATH_MAX];
    int result = child ? 0 : -1;
    if (!result && place->real && S_ISDIR(place->status.st_mode)) result = list_merged(place, &listing);
    if (!result) result = copy_up(place, true);
    for (size_t index = 0; index < listing.count && !result; index++)
        if (join(path, place->name, "/", listing.entries[index].d_name) || locate(AT_FDCWD, path, false, child) ||
            copy_up_tree(child))
            result = -1;
    free(listing.entries);
    free(child);
    return result;
}

/* Both paths are writable, but may be on two mounts; and the first Landlock allows no move between folders. */
static int move(const char *from, const char *to) {
    struct stat status, replaced;
    if (!syscall(SYS_renameat2, AT_FDCWD, from, AT_FDCWD, to, 0)) return 0;
    if (!refused() || status_of(from, &status)) return -1;
    bool folder = S_ISDIR(status.st_mode);
    if (!folder && !status_of(to, &replaced)) syscall(SYS_unlinkat, AT_FDCWD, to, 0);
    struct listing listing = {0};
    char source[PATH_MAX], target[PATH_MAX];
    int result = copy_one(from, to, &status, true) || (folder && list_actual(from, &listing));
    for (size_t index = 0; index < listing.count && !result; index++) {
        const char *name = listing.entries[index].d_name;
        result = join(source, from, "/", name) || join(target, to, "/", name) || move(source, target);
    }
    free(listing.entries);
    return result ? -1 : syscall(SYS_unlinkat, AT_FDCWD, from, folder * AT_REMOVEDIR);
}

int rename_in_shadow(struct place *from, struct place *to, unsigned flags) {
    size_t length = strlen(from->name);
    if (!EXISTS(from)) return FAIL(ENOENT);
    if (flags & ~RENAME_NOREPLACE) return FAIL(EINVAL);
    if (flags && EXISTS(to)) return FAIL(EEXIST);
    if (!strcmp(from->name, to->name)) return 0;
    if (!strncmp(from->name, to->name, length) && to->name[length] == '/') return FAIL(EINVAL);
    bool folder = S_ISDIR(from->status.st_mode);
    if (EXISTS(to) && folder != S_ISDIR(to->status.st_mode)) return FAIL(folder ? ENOTDIR : EISDIR);
    if (EXISTS(to) && folder && check_empty(NULL, to)) return -1;
    if (check_permission(from, true) || check_permission(to, true)) return -1;
    bool real_from = route_of(from, REMOVE) == THROUGH;
    bool real_to = route_of(to, CREATE) == THROUGH && has_prefix(WRITABLE, to->name);
    if ((!real_from && copy_up_tree(from)) || (!real_to && make_room(to, to->actual))) return -1;
    if (move(from->actual, to->actual)) return -1;
    return (!real_from && hide(from)) || (!real_to && hide(to)) ? -1 : 0;
}
