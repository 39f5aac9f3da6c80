/* The two kinds of generated stub; see calls.py. There are thousands, so they are kept cheap to compile. */
#if !defined(__clang__)
#pragma GCC optimize("O0")
#endif

void unknown_call(const char *name);

#define STUB __attribute__((weak, visibility("default")))

static long ignore(void) { return 0; }

static long report(char *reported, const char *name) {
    if (!*reported) unknown_call(name);
    *reported = 1;
    return 0;
}

#define IGNORED(name) STUB long name(void) __attribute__((alias("ignore")));

#define UNKNOWN(name)                    \
    STUB long name(void) {               \
        static char reported;            \
        return report(&reported, #name); \
    }
