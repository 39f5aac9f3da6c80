/* The runtime's allocations and copies. */
#include "vgpu.h"

API int cudaMalloc(void **pointer, size_t size) {
    int card = current_card();
    *pointer = NULL;
    if (size > settings()->capacity || !charge(card, round_up(size, GRANULE))) return fail(OUT_OF_MEMORY);
    if (size) *pointer = claim_range(card, size, DEVICE_MEMORY);
    return SUCCESS;
}

API int cudaMallocManaged(void **pointer, size_t size, unsigned flags) {
    int card = current_card();
    *pointer = size ? claim_range(card, size, MANAGED_MEMORY) : NULL;
    charge_managed(card, round_up(size, GRANULE));
    return SUCCESS;
}

API int cudaHostAlloc(void **pointer, size_t size, unsigned flags) {
    *pointer = size ? claim_range(current_card(), size, PINNED_MEMORY) : NULL;
    return SUCCESS;
}

API int cudaMallocHost(void **pointer, size_t size) { return cudaHostAlloc(pointer, size, 0); }

API int cudaFree(void *pointer) {
    Range range;
    if (!pointer) {
        current_card(); /* the usual way to ask for a context */
        return SUCCESS;
    }
    if (!release_range(pointer, &range)) return fail(INVALID_VALUE);
    if (range.kind == DEVICE_MEMORY) refund(range.card, range.size);
    if (range.kind == MANAGED_MEMORY) charge_managed(range.card, -(int64_t)range.size);
    if (range.kind == POOL_MEMORY) return_to_pool(&range);
    return SUCCESS;
}

API int cudaFreeHost(void *pointer) { return cudaFree(pointer); }

API int cudaHostGetDevicePointer(void **on_device, void *on_host, unsigned flags) {
    *on_device = on_host;
    return SUCCESS;
}

API int cudaMemGetInfo(size_t *free_bytes, size_t *total) {
    *total = settings()->capacity;
    *free_bytes = *total - card_used(current_card());
    return SUCCESS;
}

typedef struct {
    enum { UNREGISTERED, HOST, DEVICE, MANAGED } type;
    int device;
    const void *on_device, *on_host;
} PointerAttributes;

API int cudaPointerGetAttributes(PointerAttributes *attributes, const void *pointer) {
    Range range;
    *attributes = (PointerAttributes){UNREGISTERED, -2, NULL, pointer};
    if (!find_range(pointer, &range)) return SUCCESS;
    attributes->type = range.kind == PINNED_MEMORY ? HOST : range.kind == MANAGED_MEMORY ? MANAGED : DEVICE;
    attributes->on_device = pointer;
    for (int device = 0; device < device_count(); device++)
        if (card_of(device) == range.card) attributes->device = device;
    return SUCCESS;
}

enum { DEVICE_TO_HOST = 2 };

void copy_bytes(void *to, const void *from, size_t size) {
    if (size && size <= REAL_COPY_LIMIT) memmove(to, from, size);
}

API int cudaMemcpy(void *to, const void *from, size_t size, int direction) {
    if (direction != DEVICE_TO_HOST) written_by(__builtin_return_address(0));
    copy_bytes(to, from, size);
    return SUCCESS;
}

/* Its last argument, the stream, makes no difference. */
API int cudaMemcpyAsync(void *to, const void *from, size_t size, int direction) __attribute__((alias("cudaMemcpy")));

API int cudaMemcpyPeerAsync(void *to, int to_device, const void *from, int from_device, size_t size, void *stream) {
    copy_bytes(to, from, size);
    return SUCCESS;
}

API int cudaMemcpy2DAsync(char *to, size_t to_pitch, const char *from, size_t from_pitch, size_t width, size_t height) {
    if (width * height <= REAL_COPY_LIMIT)
        for (size_t row = 0; row < height; row++) copy_bytes(to + row * to_pitch, from + row * from_pitch, width);
    return SUCCESS;
}

API int cudaMemset(void *start, int value, size_t size) {
    Range range;
    written_by(__builtin_return_address(0));
    if (size && size <= REAL_COPY_LIMIT) memset(start, value, size);
    else if (value == 0 && find_range(start, &range)) zero_lazily(start, size);
    return SUCCESS;
}

API int cudaMemsetAsync(void *start, int value, size_t size) __attribute__((alias("cudaMemset")));

/* Another process cannot map this one's device memory. */
API int cudaIpcGetMemHandle(void *handle, void *pointer) {
    NOTE_ONCE("unsupported", "The virtual GPU cannot share CUDA tensors between processes.");
    return fail(NOT_SUPPORTED);
}
