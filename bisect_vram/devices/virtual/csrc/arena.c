/* Address ranges. Each card has its own huge, untouched mapping. Pinned host memory has one more, and so do
 * expandable segments, each of which reserves more addresses than its card has memory, for every stream that it uses.
 *
 * Ranges are handed out first-fit from the top down, like the driver's. PyTorch breaks ties between free blocks by
 * address, so ascending addresses would move its figures by several MiB.
 */
#include "vgpu.h"
#include <sys/mman.h>

#define CARD_ARENA ((size_t)1 << 42)
#define SEGMENTS_ARENA ((size_t)3 << 44) /* with 16 cards and pinned memory, 116 of a process's 128 TiB */
#define SMALLEST_ARENA ((size_t)1 << 33)

typedef struct {
    char *bottom, *top;
    Range *ranges; /* by descending address */
    size_t count, room;
} Arena;

enum { PINNED = MAX_CARDS, SEGMENTS, ARENAS };
static Arena arenas[ARENAS];
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void map_arena(Arena *arena) {
    for (size_t size = arena == &arenas[SEGMENTS] ? SEGMENTS_ARENA : CARD_ARENA; size >= SMALLEST_ARENA; size /= 2) {
        char *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (start == MAP_FAILED) continue;
        madvise(start, size, MADV_NOHUGEPAGE);
        madvise(start, size, MADV_DONTDUMP);
        arena->bottom = (char *)round_up((size_t)start, GRANULE);
        arena->top = arena->bottom + size - GRANULE;
        return;
    }
    die("cannot reserve address space (it needs `ulimit -v unlimited`, and vm.overcommit_memory other than 2)");
}

/* Never fails: running out of addresses is our limit, and must not pass for the card running out of memory. */
void *claim_range(int card, size_t requested, Kind kind) {
    size_t size = round_up(requested, GRANULE), index = 0;
    Arena *arena = &arenas[kind == PINNED_MEMORY ? PINNED : kind == ADDRESSES_ONLY ? SEGMENTS : card];
    pthread_mutex_lock(&mutex);
    if (!arena->top) map_arena(arena);

    char *ceiling = arena->top;
    for (; index < arena->count; ceiling = arena->ranges[index++].start)
        if ((size_t)(ceiling - arena->ranges[index].start) - arena->ranges[index].size >= size) break;
    if ((size_t)(ceiling - arena->bottom) < size) die("out of address space");

    if (arena->count == arena->room) {
        arena->room = 2 * arena->room + 64;
        if (!(arena->ranges = realloc(arena->ranges, arena->room * sizeof(Range)))) die("out of host memory");
    }
    memmove(&arena->ranges[index + 1], &arena->ranges[index], (arena->count++ - index) * sizeof(Range));
    arena->ranges[index] = (Range){ceiling - size, size, requested, kind, card};
    pthread_mutex_unlock(&mutex);
    return ceiling - size;
}

static Range *locate(const char *address, Arena **owner) {
    for (Arena *arena = arenas; arena < &arenas[ARENAS]; arena++) {
        if (address < arena->bottom || address >= arena->top) continue;
        size_t low = 0, high = arena->count;
        while (low < high) {
            size_t middle = (low + high) / 2;
            if (arena->ranges[middle].start > address) low = middle + 1;
            else high = middle;
        }
        *owner = arena;
        if (low < arena->count && address < arena->ranges[low].start + arena->ranges[low].size)
            return &arena->ranges[low];
    }
    return NULL;
}

bool find_range(const void *inside, Range *found) {
    Arena *arena;
    pthread_mutex_lock(&mutex);
    Range *range = locate(inside, &arena);
    if (range) *found = *range;
    pthread_mutex_unlock(&mutex);
    return range;
}

bool release_range(void *start, Range *released) {
    Arena *arena;
    pthread_mutex_lock(&mutex);
    Range *range = locate(start, &arena);
    bool found = range && range->start == start;
    if (found) {
        *released = *range;
        madvise(range->start, range->size, MADV_DONTNEED);
        memmove(range, range + 1, (&arena->ranges[--arena->count] - range) * sizeof(Range));
    }
    pthread_mutex_unlock(&mutex);
    return found;
}

/* Zeroes part of a range by giving its whole pages back to the host. */
void zero_lazily(void *start, size_t size) {
    size_t page = sysconf(_SC_PAGESIZE);
    char *end = (char *)start + size;
    char *first = (char *)round_up((size_t)start, page), *last = end - (size_t)end % page;
    if (first >= last) {
        memset(start, 0, size);
        return;
    }
    memset(start, 0, first - (char *)start);
    madvise(first, last - first, MADV_DONTNEED);
    memset(last, 0, end - last);
}
