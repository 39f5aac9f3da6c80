/* Child programs: each is an input, and gets this library whatever variables it is given. */
#include "files.h"

static char own_path[PATH_MAX], preload[PATH_MAX + 16], files[PATH_MAX + 32];

/* These programs copy all the variables at once, so `getenv` never shows which they use. */
static bool hides_variables(int count, char **words) {
    static const char *const shells = " sh bash dash zsh ksh ";
    static const char *const others = " env printenv awk gawk mawk perl ruby node make ";
    char word[NAME_MAX + 3];
    if (!strncmp(program_invocation_short_name, "python", 6)) return true; /* until guest/reads.py says otherwise */
    snprintf(word, sizeof word, " %s ", program_invocation_short_name);
    if (strstr(shells, word)) return count < 3 || strcmp(words[1], "-c") || strchr(words[2], '$');
    return strstr(others, word);
}

__attribute__((constructor)) static void start(int count, char **words) {
    Dl_info self;
    if (!attached()) return;
    if (dladdr(own_path, &self) && !strpbrk(self.dli_fname, " :")) join(own_path, self.dli_fname, "", "");
    snprintf(preload, sizeof preload, "LD_PRELOAD=%s", own_path);
    if (hides_variables(count, words)) note(UNSEEN_VARIABLES, "");
}

static size_t count_of(char *const *variables) {
    size_t count = 0;
    while (variables && variables[count]) count++;
    return count;
}

static const char *value_in(char *const *variables, const char *name_and_sign) {
    for (size_t index = 0; variables && variables[index]; index++)
        if (!strncmp(variables[index], name_and_sign, strlen(name_and_sign)))
            return variables[index] + strlen(name_and_sign);
    return "";
}

#define BOOT(variables) value_in(variables, "BISECT_VRAM_BOOT=")
#define SEARCHED(variables) value_in(variables, "PYTHONPATH=")

/* A command may set PYTHONPATH, which is how the probe gets into a Python. Returns the new count of `variables`. */
static size_t with_boot_first(char **variables, size_t count, char *entry) {
    const char *boot = BOOT(variables), *searched = SEARCHED(variables);
    size_t index = 0;
    if (!strncmp(searched, boot, strlen(boot))) return count;
    sprintf(entry, "PYTHONPATH=%s%s%s", boot, *searched ? ":" : "", searched);
    while (index < count && strncmp(variables[index], "PYTHONPATH=", 11)) index++;
    variables[index] = entry;
    return count + (index == count);
}

/* `out` has room for four more. It and `entry` are on the stack, since a child of vfork may not allocate. */
static char *const *with_ours(char *const *variables, char **out, char *entry) {
    bool preloads = false, loads_us = false, knows_folder = false;
    size_t count = count_of(variables);
    if (!attached()) return variables;
    for (size_t index = 0; index < count; index++) {
        out[index] = variables[index];
        knows_folder |= !strncmp(out[index], FILES_VARIABLE "=", sizeof FILES_VARIABLE);
        if (!strncmp(out[index], "LD_PRELOAD=", 11)) preloads = true, loads_us = strstr(out[index], LIBRARY_NAME);
    }
    out[count] = NULL;
    count = with_boot_first(out, count, entry);
    snprintf(files, sizeof files, FILES_VARIABLE "=%s", files_folder);
    if (!knows_folder) out[count++] = files;
    if (!preloads && *own_path) out[count++] = preload;
    else if (!loads_us) note(UNKNOWN, "a child process");
    out[count] = NULL;
    return out;
}

/* A program that can upload has a stand-in on PATH (guest/senders.py), which its full path must not get round. */
static bool is_replaced(const char *name, char *stand_in) {
    const char *folder = variable("BISECT_VRAM_SENDERS");
    bool of_the_system = !strncmp(name, "/usr/", 5) || !strncmp(name, "/bin/", 5);
    return folder && of_the_system && !join(stand_in, folder, strrchr(name, '/'), "") &&
           !syscall(SYS_faccessat, AT_FDCWD, stand_in, X_OK) && !syscall(SYS_faccessat, AT_FDCWD, name, X_OK);
}

/* A bare name is found as the C library would find it. */
static const char *program(const char *name, bool search, struct place *place) {
    char path[PATH_MAX], folder[PATH_MAX];
    if (!search || strchr(name, '/')) return for_reading(PROGRAM, AT_FDCWD, name, true, place);
    for (const char *rest = variable("PATH"); rest && *rest; rest += *rest == ':') {
        int length = strcspn(rest, ":");
        snprintf(folder, sizeof folder, "%.*s", length, rest);
        rest += length;
        if (join(path, length ? folder : ".", "/", name)) continue;
        const char *actual = for_reading(PROGRAM, AT_FDCWD, path, true, place);
        if (!syscall(SYS_faccessat, AT_FDCWD, actual, X_OK)) return actual != path && place->shadow ? actual : name;
    }
    return name;
}

/* Declares `actual` and `passed`. A real program keeps the path that it was given, by which Python finds its venv. */
#define STARTING(path, search, variables) \
    struct place place; \
    char *room[count_of(variables) + 4]; \
    char entry[strlen(BOOT(variables)) + strlen(SEARCHED(variables)) + sizeof "PYTHONPATH=:"]; \
    char *const *passed = with_ours(variables, room, entry); \
    char stand_in[PATH_MAX]; \
    const char *actual = is_replaced(path, stand_in) ? stand_in : program(path, search, &place); \
    if (actual == place.actual && !place.shadow && place.reachable && !syscall(SYS_faccessat, AT_FDCWD, path, F_OK)) \
        actual = path

STAND_IN(int, execve, const char *path, char *const *words, char *const *variables) {
    STARTING(path, false, variables);
    return syscall(SYS_execve, actual, words, passed);
}
STAND_IN(int, execvpe, const char *path, char *const *words, char *const *variables) {
    STARTING(path, true, variables);
    return ORIGINAL(execvpe)(actual, words, passed);
}
STAND_IN(int, execv, const char *path, char *const *words) { return our_execve(path, words, environ); }
STAND_IN(int, execvp, const char *path, char *const *words) { return our_execvpe(path, words, environ); }

#define SPAWNS(name, search) \
    STAND_IN(int, name, pid_t *pid, const char *path, void *actions, void *settings, char *const *words, \
             char *const *variables) { \
        STARTING(path, search, variables); \
        return ORIGINAL(name)(pid, actual, actions, settings, words, passed); \
    }
SPAWNS(posix_spawn, false)
SPAWNS(posix_spawnp, true)
