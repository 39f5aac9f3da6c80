/* Finding a path, and listing a folder, in the real tree with the shadow tree laid over it. */
#include "files.h"

#define MOST_LINKS 40

int join(char *out, const char *first, const char *second, const char *third) {
    if (strlen(first) + strlen(second) + strlen(third) >= PATH_MAX) return FAIL(ENAMETOOLONG);
    strcpy(stpcpy(stpcpy(out, first), second), third);
    return 0;
}

int status_of(const char *path, struct stat *status) {
    return syscall(SYS_newfstatat, AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW);
}

const char *without_shadow(const char *path) {
    size_t length = strlen(shadow_root);
    return !strncmp(path, shadow_root, length) && path[length] == '/' ? path + length : path;
}

/* An empty `path` gives the name of the descriptor itself. */
int absolute(int folder, const char *path, char *out) {
    char base[PATH_MAX], link[32];
    if (*path == '/') return join(out, path, "", "");
    if (folder == AT_FDCWD) {
        if (syscall(SYS_getcwd, base, sizeof base) < 0) return -1;
    } else {
        snprintf(link, sizeof link, "/proc/self/fd/%d", folder);
        long length = syscall(SYS_readlinkat, AT_FDCWD, link, base, sizeof base - 1);
        if (length < 0) return FAIL(EBADF);
        base[length] = 0;
    }
    return *base == '/' ? join(out, without_shadow(base), *path && base[1] ? "/" : "", path) : FAIL(ENOTDIR);
}

void marker_of(const char *name, char *out) {
    char hash[17];
    snprintf(hash, sizeof hash, "%016llx", (unsigned long long)hash_of(name));
    join(out, files_folder, "/gone/", hash);
}

static bool is_gone(const char *name) {
    char marker[PATH_MAX];
    marker_of(name, marker);
    return !syscall(SYS_faccessat, AT_FDCWD, marker, F_OK);
}

/* Fills in a place whose name has just grown by one part. Only a folder that is in the shadow tree has parts gone. */
static int step_into(struct place *place) {
    struct stat real;
    place->reachable = place->real && !(place->shadow && is_gone(place->name));
    if (place->shadow && join(place->actual, shadow_root, place->name, "")) return -1;
    place->shadow = place->shadow && !status_of(place->actual, &place->status);
    place->real = place->reachable && !status_of(place->name, &real);
    if (place->reachable && !EXISTS(place) && errno != ENOENT) return -1;
    if (!place->shadow || (place->real && S_ISDIR(real.st_mode))) {
        strcpy(place->actual, place->name);
        if (place->real) place->status = real;
    }
    return 0;
}

/* Succeeds when all but the last part exist. A link or a `..` starts the walk again from the root. */
int locate(int folder, const char *path, bool follow, struct place *place) {
    char whole[PATH_MAX], next[PATH_MAX];
    int links = 0;
    if (!path || !*path) return FAIL(path ? ENOENT : EFAULT);
    if (absolute(folder, path, whole)) return -1;
again:
    strcpy(place->name, strcpy(place->actual, "/"));
    place->real = place->reachable = true;
    place->shadow = rules->shadowed;
    place->status.st_mode = S_IFDIR | 0755;
    size_t end = 0;
    for (const char *rest = whole; *(rest += strspn(rest, "/"));) {
        const char *part = rest;
        size_t length = strcspn(part, "/"), parent = end;
        rest += length;
        if (length == 1 && *part == '.') continue;
        if (length == 2 && !strncmp(part, "..", 2)) {
            *strrchr(place->name, '/') = 0;
            if (join(next, place->name, "/", rest)) return -1;
            strcpy(whole, next);
            goto again;
        }
        place->name[end++] = '/';
        memcpy(place->name + end, part, length);
        place->name[end += length] = 0;
        if (!strcmp(place->name, "/proc")) { /* Its links mean more than their text. */
            strcpy(place->actual, strcat(place->name, rest));
            place->shadow = false;
            place->real = !status_of(place->name, &place->status);
            return 0;
        }
        if (step_into(place)) return -1;
        if (!EXISTS(place)) return rest[strspn(rest, "/")] ? FAIL(ENOENT) : 0;
        if (S_ISLNK(place->status.st_mode) && (follow || *rest)) {
            long size = syscall(SYS_readlinkat, AT_FDCWD, place->actual, next, sizeof next - 1);
            if (size < 0 || ++links > MOST_LINKS) return FAIL(ELOOP);
            next[size] = 0;
            place->name[*next == '/' ? 0 : parent + 1] = 0;
            if (join(place->actual, place->name, next, rest)) return -1;
            strcpy(whole, place->actual);
            goto again;
        }
        if (*rest && !S_ISDIR(place->status.st_mode)) return FAIL(ENOTDIR);
    }
    return 0;
}

/* Notes a read, and gives the path to hand to the kernel. For what is not there, that is one which fails alike. */
const char *for_reading(enum entry kind, int folder, const char *path, bool follow, struct place *place) {
    note_path(kind, folder, path);
    if (!attached() || !rules->shadowed || !path || !*path) return path;
    if (locate(folder, path, follow, place)) return errno == ENOTDIR ? "/dev/null/" : errno == EACCES ? path : "";
    return EXISTS(place) ? place->actual : "";
}

/* Adds to `listing`, whose entries the caller frees. */
int list_actual(const char *path, struct listing *listing) {
    char buffer[8192] __attribute__((aligned(8)));
    long size, folder = syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0) return -1;
    while ((size = syscall(SYS_getdents64, folder, buffer, sizeof buffer)) > 0) {
        struct dirent64 *entry, *grown = realloc(listing->entries, (listing->count + size / 24) * sizeof *grown);
        if (!grown) break;
        listing->entries = grown;
        for (long at = 0; at < size; at += entry->d_reclen) {
            entry = (struct dirent64 *)(buffer + at);
            if (strcmp(entry->d_name, ".") && strcmp(entry->d_name, ".."))
                memcpy(&grown[listing->count++], entry, entry->d_reclen);
        }
    }
    syscall(SYS_close, folder);
    return size ? -1 : 0;
}

static int by_value(const void *first, const void *second) {
    return (*(uint64_t *)first > *(uint64_t *)second) - (*(uint64_t *)first < *(uint64_t *)second);
}

static uint64_t hash_within(const struct place *folder, const char *entry) {
    char name[PATH_MAX];
    return join(name, folder->name, folder->name[1] ? "/" : "", entry) ? 0 : hash_of(name);
}

/* The real entries that are covered or gone are found by their hashes, since there may be very many to test. */
int list_merged(const struct place *place, struct listing *listing) {
    char shadow[PATH_MAX], markers[PATH_MAX];
    struct listing gone = {0};
    if (!place->shadow) return place->real ? list_actual(place->name, listing) : 0;
    if (join(shadow, shadow_root, place->name, "") || list_actual(shadow, listing)) return -1;
    if (!place->real) return 0;
    size_t kept = listing->count, count = 0;
    bool failed = join(markers, files_folder, "/gone", "") || list_actual(markers, &gone) || list_actual(place->name, listing);
    uint64_t *hidden = failed ? NULL : malloc((kept + gone.count + 1) * sizeof *hidden);
    if (hidden) {
        for (size_t index = 0; index < kept; index++) hidden[count++] = hash_within(place, listing->entries[index].d_name);
        for (size_t index = 0; index < gone.count; index++) hidden[count++] = strtoull(gone.entries[index].d_name, NULL, 16);
        qsort(hidden, count, sizeof *hidden, by_value);
        for (size_t index = kept; index < listing->count; index++) {
            uint64_t hash = hash_within(place, listing->entries[index].d_name);
            if (!bsearch(&hash, hidden, count, sizeof *hidden, by_value)) listing->entries[kept++] = listing->entries[index];
        }
        listing->count = kept;
    }
    int result = hidden ? 0 : -1;
    free(gone.entries);
    free(hidden);
    return result;
}
