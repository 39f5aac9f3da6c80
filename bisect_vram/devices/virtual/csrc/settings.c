/* What the harness tells the library, and what the library tells it back.
 * Everything is lazy: the library is loaded into every child of a run, shells and compilers included. */
#include "vgpu.h"
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>

static Settings the_settings;

_Noreturn void die(const char *what) {
    fprintf(stderr, "virtual GPU: %s: %s\n", what, strerror(errno));
    _exit(70);
}

static const char *text(const char *variable) {
    const char *value = getenv(variable);
    errno = EINVAL;
    if (!value) die(variable);
    return strdup(value);
}

static size_t number(const char *variable) { return strtoull(text(variable), NULL, 10); }

static void read_settings(void) {
    the_settings = (Settings){
        .name = text("VIRTUAL_GPU_NAME"),
        .folder = text("VIRTUAL_GPU_FOLDER"),
        .capacity = number("VIRTUAL_GPU_CAPACITY"),
        .context = number("VIRTUAL_GPU_CONTEXT"),
        .cards = number("VIRTUAL_GPU_CARDS"),
        .major = number("VIRTUAL_GPU_ARCH") / 10,
        .minor = number("VIRTUAL_GPU_ARCH") % 10,
        .processors = number("VIRTUAL_GPU_PROCESSORS"),
        .threads_per_processor = number("VIRTUAL_GPU_THREADS"),
        .shared_memory = number("VIRTUAL_GPU_SHARED_MEMORY"),
        .memory_clock = number("VIRTUAL_GPU_MEMORY_CLOCK"),
        .bus_width = number("VIRTUAL_GPU_BUS_WIDTH"),
    };
}

const Settings *settings(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_settings);
    return &the_settings;
}

/* Appends "KIND<tab>MESSAGE" to the run's notes, in one write so that processes do not interleave. */
void note(const char *kind, const char *format, ...) {
    char message[512], path[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);

    snprintf(path, sizeof path, "%s/notes", settings()->folder);
    int file = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    if (file < 0 || dprintf(file, "%s\t%s\n", kind, message) < 0) die(path);
    close(file);
}

void unknown_call(const char *name) { note("unknown-call", "%s", name); }
