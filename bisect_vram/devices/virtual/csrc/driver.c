/* The driver API: contexts, the virtual memory behind expandable segments, and the modules that Triton loads. */
#include "vgpu.h"
#include <dlfcn.h>

static char contexts[MAX_CARDS], opaque[256];

static bool lies_in(const void *address, const char *library) { return strstr(library_at(address), library); }

static bool is_ctypes(const void *caller) { return lies_in(caller, "libffi") || lies_in(caller, "_ctypes"); }

/* An extension with a CUDA runtime of its own gets no further than this. Its package may then quietly do without it. */
static void turn_away(const void *caller) {
    if (!is_ctypes(caller) && !lies_in(caller, "/nvidia/") && !lies_in(caller, "/torch/lib/"))
        note("no-driver", "%s found no driver on the virtual GPU, so a card may take another path.",
             basename(library_at(caller)));
}

/* On success, NVIDIA's own libraries go on to the driver's private tables, and NVRTC 13 crashes there. So it succeeds
 * only for ctypes, with which packages check for a card. */
API int cuInit(unsigned flags) {
    const void *caller = __builtin_return_address(0);
    turn_away(caller);
    return device_count() && is_ctypes(caller) ? SUCCESS : NO_DEVICE;
}

API int cuDriverGetVersion(int *version) {
    turn_away(__builtin_return_address(0));
    *version = DRIVER_VERSION;
    return SUCCESS;
}

API int cuGetErrorString(int error, const char **text) {
    *text = error == OUT_OF_MEMORY ? "out of memory" : "not supported by the virtual GPU";
    return SUCCESS;
}

API int cuDeviceGet(int *handle, int device) {
    *handle = device;
    return card_of(device) < 0 ? INVALID_DEVICE : SUCCESS;
}

API int cuDeviceGetCount(int *count) {
    *count = device_count();
    return SUCCESS;
}

API int cuDeviceGetName(char *name, int room, int device) {
    snprintf(name, room, "%s", settings()->name);
    return SUCCESS;
}

API int cuDeviceGetUuid(unsigned char uuid[16], int device) {
    card_uuid(card_of(device), uuid);
    return SUCCESS;
}

API int cuDeviceTotalMem_v2(size_t *total, int device) {
    *total = settings()->capacity;
    return SUCCESS;
}

API int cuDeviceComputeCapability(int *major, int *minor, int device) {
    *major = settings()->major;
    *minor = settings()->minor;
    return SUCCESS;
}

API int cuDeviceGetAttribute(int *value, int attribute, int device) {
    return cudaDeviceGetAttribute(value, attribute, device);
}

API int cuDevicePrimaryCtxGetState(int device, unsigned *flags, int *active) {
    if (card_of(device) < 0) return INVALID_DEVICE;
    *flags = 0;
    *active = has_context(card_of(device));
    return SUCCESS;
}

API int cuDevicePrimaryCtxRetain(void **context, int device) {
    if (card_of(device) < 0) return INVALID_DEVICE;
    open_context(card_of(device));
    *context = &contexts[device];
    return SUCCESS;
}

API int cuCtxGetCurrent(void **context) {
    *context = &contexts[current_device()];
    return SUCCESS;
}

API int cuCtxGetDevice(int *device) {
    *device = current_device();
    return SUCCESS;
}

API int cuCtxGetLimit(size_t *value, int limit) {
    *value = MIB;
    return SUCCESS;
}

API int cuMemGetAllocationGranularity(size_t *granularity) {
    *granularity = GRANULE;
    return SUCCESS;
}

API int cuMemAddressReserve(void **start, size_t size) {
    *start = claim_range(current_card(), size, ADDRESSES_ONLY);
    return SUCCESS;
}

API int cuMemAddressFree(void *start) { return cudaFree(start); }

typedef struct {
    int type, handle_types, location_type, device;
} AllocationProperties;

typedef struct {
    int card;
    size_t size;
} Allocation;

API int cuMemCreate(Allocation **handle, size_t size, const AllocationProperties *properties) {
    int card = card_of(properties->device);
    if (card < 0) return INVALID_DEVICE;
    if (!charge(card, size)) return OUT_OF_MEMORY;
    if (!(*handle = malloc(sizeof(Allocation)))) die("out of host memory");
    **handle = (Allocation){card, size};
    return SUCCESS;
}

API int cuMemRelease(Allocation *handle) {
    refund(handle->card, handle->size);
    free(handle);
    return SUCCESS;
}

API int cuMemUnmap(void *start, size_t size) {
    zero_lazily(start, size);
    return SUCCESS;
}

API int cuPointerGetAttribute(void *value, int attribute, void *pointer) {
    enum { MEMORY_TYPE = 2, DEVICE_POINTER = 3 };
    enum { ON_HOST = 1, ON_DEVICE = 2 };
    Range range;
    if (!find_range(pointer, &range)) return INVALID_VALUE;
    if (attribute == MEMORY_TYPE) *(unsigned *)value = range.kind == PINNED_MEMORY ? ON_HOST : ON_DEVICE;
    else if (attribute == DEVICE_POINTER) *(void **)value = pointer;
    else return NOT_SUPPORTED;
    return SUCCESS;
}

API int cuModuleLoadData(void **module) {
    *module = opaque;
    return SUCCESS;
}

API int cuModuleLoad(void **module) { return cuModuleLoadData(module); }
API int cuModuleLoadDataEx(void **module) { return cuModuleLoadData(module); }

API int cuModuleGetFunction(void **kernel, void *module, const char *name) {
    /* PyTorch's own libraries compile a few ordinary operators as they run. */
    if (!lies_in(__builtin_return_address(0), "/libtorch_") || !strncmp(name, "triton", 6))
        NOTE_ONCE("compiled", "Triton and torch.compile: their buffers are measured, but their kernels compute no "
                              "values, and autotuning may choose other kernels than on a card.");
    *kernel = opaque;
    return SUCCESS;
}

API int cuFuncGetAttribute(int *value, int attribute, void *kernel) {
    enum { THREADS_PER_BLOCK = 0, REGISTERS = 4 };
    *value = attribute == THREADS_PER_BLOCK ? 1024 : attribute == REGISTERS ? 32 : 0;
    return SUCCESS;
}

API int cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks) {
    *blocks = 2;
    return SUCCESS;
}

API int cuOccupancyMaxActiveClusters(int *clusters) { return cuOccupancyMaxActiveBlocksPerMultiprocessor(clusters); }

static int refuse(void) { return NOT_SUPPORTED; }

/* Recent PyTorch finds driver functions through the runtime. */
API int cudaGetDriverEntryPoint(const char *name, void **function, uint64_t flags, int *status) {
    Dl_info self;
    dladdr((void *)refuse, &self);
    *function = dlsym(dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD), name);
    if (!*function) {
        unknown_call(name);
        *function = (void *)refuse;
    }
    if (CUDA_VERSION >= 12000 && status) *status = SUCCESS;
    return SUCCESS;
}

API int cudaGetDriverEntryPointByVersion(const char *name, void **function, unsigned version, uint64_t flags,
                                         int *status) {
    return cudaGetDriverEntryPoint(name, function, flags, status);
}
