/* cudaMallocAsync. The bytes in use are exact. The driver's pool is modelled as growing in 32 MiB steps, with no
 * fragmentation, and as shrinking only when it is trimmed. */
#include "vgpu.h"

#define POOL_STEP (32 * MIB)

enum { RESERVED_NOW = 5, RESERVED_HIGH, USED_NOW, USED_HIGH }; /* cudaMemPoolAttr */

typedef struct {
    uint64_t reserved, reserved_high, used, used_high;
} Pool;

static Pool pools[MAX_CARDS];
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

API int cudaDeviceGetDefaultMemPool(Pool **pool, int device) {
    if (card_of(device) < 0) return fail(INVALID_DEVICE);
    *pool = &pools[card_of(device)];
    return SUCCESS;
}

API int cudaMallocAsync(void **pointer, size_t size, void *stream) {
    NOTE_ONCE("estimate", "Under cudaMallocAsync, reserved bytes are an estimate that leaves out fragmentation.");
    int card = current_card();
    Pool *pool = &pools[card];
    pthread_mutex_lock(&mutex);
    size_t needed = round_up(pool->used + size, POOL_STEP);
    bool fits = size <= settings()->capacity && (needed <= pool->reserved || charge(card, needed - pool->reserved));
    if (fits) {
        pool->used += size;
        if (needed > pool->reserved) pool->reserved = needed;
        if (pool->used > pool->used_high) pool->used_high = pool->used;
        if (pool->reserved > pool->reserved_high) pool->reserved_high = pool->reserved;
    }
    pthread_mutex_unlock(&mutex);
    *pointer = fits && size ? claim_range(card, size, POOL_MEMORY) : NULL;
    return fits ? SUCCESS : fail(OUT_OF_MEMORY);
}

API int cudaFreeAsync(void *pointer, void *stream) { return cudaFree(pointer); }

void return_to_pool(const Range *range) {
    pthread_mutex_lock(&mutex);
    pools[range->card].used -= range->requested;
    pthread_mutex_unlock(&mutex);
}

API int cudaMemPoolTrimTo(Pool *pool, size_t keep) {
    pthread_mutex_lock(&mutex);
    size_t needed = round_up(keep > pool->used ? keep : pool->used, POOL_STEP);
    if (needed < pool->reserved) {
        refund(pool - pools, pool->reserved - needed);
        pool->reserved = needed;
    }
    pthread_mutex_unlock(&mutex);
    return SUCCESS;
}

API int cudaMemPoolGetAttribute(Pool *pool, int attribute, uint64_t *value) {
    switch (attribute) {
    case RESERVED_NOW: *value = pool->reserved; return SUCCESS;
    case RESERVED_HIGH: *value = pool->reserved_high; return SUCCESS;
    case USED_NOW: *value = pool->used; return SUCCESS;
    case USED_HIGH: *value = pool->used_high; return SUCCESS;
    default: return fail(NOT_SUPPORTED);
    }
}

API int cudaMemPoolSetAttribute(Pool *pool, int attribute, void *value) {
    if (attribute == RESERVED_HIGH) pool->reserved_high = pool->reserved;
    if (attribute == USED_HIGH) pool->used_high = pool->used;
    return SUCCESS;
}

/* Allocations made while a graph is captured stay in the pool above, so graphs own nothing. */
API int cudaDeviceGetGraphMemAttribute(int device, int attribute, uint64_t *value) {
    *value = 0;
    return SUCCESS;
}
