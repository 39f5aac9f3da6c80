/* The run's settings, and the list of what it reads. */
#include "files.h"
#include <sys/mman.h>

#define SLOTS (1 << 20)
#define MOST_ENTRIES (SLOTS / 2)

struct rules *rules;
char files_folder[PATH_MAX], shadow_root[PATH_MAX];
struct timespec run_began;
__thread bool standing_aside;
static bool tried;
static uint64_t *noted; /* hashes of this process's entries */
static unsigned entries;

const char *variable(const char *name) {
    size_t length = strlen(name);
    for (char **entry = environ; entry && *entry; entry++)
        if (!strncmp(*entry, name, length) && (*entry)[length] == '=') return *entry + length + 1;
    return NULL;
}

/* A fork server's child calls this whenever its variables have changed. */
EXPORT void bisect_vram_attach(void) {
    const char *folder = variable(FILES_VARIABLE);
    char path[PATH_MAX];
    struct stat status;
    int saved = errno;
    tried = environ != NULL;
    rules = NULL;
    if (!folder || join(path, folder, "/rules", "")) return;
    int file = syscall(SYS_openat, AT_FDCWD, path, O_RDWR | O_CLOEXEC);
    if (file >= 0 && !syscall(SYS_fstat, file, &status)) {
        void *mapped = mmap(NULL, status.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
        noted = mmap(NULL, SLOTS * sizeof *noted, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        entries = 0;
        join(files_folder, folder, "", "");
        join(shadow_root, folder, "/shadow", "");
        join(path, folder, "/began", "");
        if (!status_of(path, &status)) run_began = status.st_ctim;
        if (mapped != MAP_FAILED && noted != MAP_FAILED) rules = mapped;
    }
    if (file >= 0) syscall(SYS_close, file);
    catch_all_raw_calls();
    errno = saved;
}

/* Other libraries' constructors may run before ours. */
bool attached(void) {
    if (!tried) bisect_vram_attach();
    return rules && !standing_aside;
}

/* A prefix that ends in a slash stands for that path and all beneath it. */
bool has_prefix(enum prefix kind, const char *name) {
    for (const char *rule = rules->prefixes; *rule; rule += strlen(rule) + 1) {
        size_t last = strlen(rule) - 2;
        if (*rule == (char)kind && !strncmp(name, rule + 1, last) &&
            (name[last] == rule[last + 1] || (!name[last] && rule[last + 1] == '/')))
            return true;
    }
    return false;
}

uint64_t hash_of(const char *text) { /* FNV-1a */
    uint64_t hash = 0xcbf29ce484222325;
    while (*text) hash = (hash ^ (unsigned char)*text++) * 0x100000001b3;
    return hash;
}

static bool is_new(const char *entry) {
    uint64_t hash = hash_of(entry);
    if (entries >= MOST_ENTRIES) {
        rules->lost = true;
        return false;
    }
    for (uint64_t slot = hash >> 20;; slot++) {
        uint64_t held = __sync_val_compare_and_swap(&noted[slot % SLOTS], 0, hash);
        if (held == hash) return false;
        if (!held) return __sync_add_and_fetch(&entries, 1);
    }
}

/* The journal is opened anew each time, since programs close descriptors that they do not know. */
void note(enum entry kind, const char *name) {
    char entry[PATH_MAX], path[PATH_MAX], letter[] = {kind, 0};
    int saved = errno;
    bool counted = kind == LISTING || kind == UNSEEN_VARIABLES; /* Python's side answers these one for one. */
    if (attached() && !join(entry, letter, name, "") && (counted || is_new(entry))) {
        join(path, files_folder, "/journal", "");
        long file = syscall(SYS_openat, AT_FDCWD, path, O_WRONLY | O_APPEND | O_CLOEXEC), size = strlen(entry) + 1;
        if (file < 0 || syscall(SYS_write, file, entry, size) != size) rules->lost = true;
        if (file >= 0) syscall(SYS_close, file);
    }
    errno = saved;
}

void note_path(enum entry kind, int folder, const char *path) {
    char name[PATH_MAX];
    int saved = errno;
    if (attached() && path && *path && !absolute(folder, path, name) && !has_prefix(NOT_INPUT, name)) {
        note(kind, name);
        note_found(name);
    }
    errno = saved;
}

STAND_IN(const char *, getenv, const char *name) {
    note(VARIABLE, name);
    return variable(name);
}
STAND_IN(const char *, secure_getenv, const char *name) { return our_getenv(name); }
