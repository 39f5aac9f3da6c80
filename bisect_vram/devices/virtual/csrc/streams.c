/* Streams, events, kernels and graphs. All work is finished as soon as it is asked for. */
#include "vgpu.h"

#define LEGACY_STREAMS ((void *)2) /* the default stream's handles are 0, 1 and 2 */

typedef struct {
    int priority;
    uint64_t capture; /* the capture that it last took part in */
} Stream, Event;

static uint64_t captures, active_capture; /* PyTorch allows one capture at a time */
static char opaque[256];

static bool is_capturing(const Stream *stream) {
    return active_capture && (void *)stream > LEGACY_STREAMS && stream->capture == active_capture;
}

static int give_opaque(void **handle) {
    *handle = opaque;
    return SUCCESS;
}

API int cudaStreamCreateWithPriority(Stream **stream, unsigned flags, int priority) {
    if (!(*stream = calloc(1, sizeof(Stream)))) die("out of host memory");
    (*stream)->priority = priority;
    return SUCCESS;
}

API int cudaStreamCreateWithFlags(Stream **stream, unsigned flags) {
    return cudaStreamCreateWithPriority(stream, 0, 0);
}
API int cudaStreamCreate(Stream **stream) { return cudaStreamCreateWithPriority(stream, 0, 0); }

API int cudaStreamGetPriority(Stream *stream, int *priority) {
    *priority = (void *)stream > LEGACY_STREAMS ? stream->priority : 0;
    return SUCCESS;
}

API int cudaDeviceGetStreamPriorityRange(int *least, int *greatest) {
    if (least) *least = 0;
    if (greatest) *greatest = -5;
    return SUCCESS;
}

API int cudaLaunchHostFunc(void *stream, void (*function)(void *), void *data) {
    function(data);
    return SUCCESS;
}

API int cudaStreamAddCallback(void *stream, void (*function)(void *, int, void *), void *data, unsigned flags) {
    function(stream, SUCCESS, data);
    return SUCCESS;
}

API int cudaEventCreate(Event **event) { return cudaStreamCreate(event); }

/* PyTorch's allocator makes an event only for a freed block that another stream has used. */
API int cudaEventCreateWithFlags(Event **event, unsigned flags) {
    if (strstr(library_at(__builtin_return_address(0)), "/libc10_cuda"))
        NOTE_ONCE("other-stream", "Blocks that another stream used are free at once. A card holds them until that "
                                  "stream is done, so it may reserve more.");
    return cudaStreamCreate(event);
}

API int cudaEventDestroy(Event *event) {
    free(event);
    return SUCCESS;
}

API int cudaEventRecord(Event *event, Stream *stream) {
    event->capture = is_capturing(stream) ? active_capture : 0;
    return SUCCESS;
}

API int cudaEventRecordWithFlags(Event *event, Stream *stream, unsigned flags) {
    return cudaEventRecord(event, stream);
}

/* A stream joins a capture by waiting for one of its events. */
API int cudaStreamWaitEvent(Stream *stream, Event *event, unsigned flags) {
    if (is_capturing(event) && (void *)stream > LEGACY_STREAMS) stream->capture = active_capture;
    return SUCCESS;
}

/* Constant, so that autotuners choose the same kernel in every run. */
API int cudaEventElapsedTime(float *milliseconds, Event *start, Event *end) {
    *milliseconds = 10;
    return SUCCESS;
}

API int cudaStreamBeginCapture(Stream *stream, int mode) {
    if ((void *)stream <= LEGACY_STREAMS) return fail(INVALID_VALUE);
    NOTE_ONCE("cuda-graph", "CUDA graphs: their memory pools are measured, but a replay computes no values and the "
                            "driver's own memory for a graph is left out.");
    stream->capture = active_capture = ++captures;
    return SUCCESS;
}

API int cudaStreamEndCapture(Stream *stream, void **graph) {
    active_capture = 0;
    return give_opaque(graph);
}

API int cudaStreamIsCapturing(Stream *stream, int *status) {
    *status = is_capturing(stream);
    return SUCCESS;
}

API int cuStreamIsCapturing(Stream *stream, int *status) { return cudaStreamIsCapturing(stream, status); }

static int capture_info(Stream *stream, int *status, uint64_t *id, void **graph, void **nodes, size_t *count) {
    if (id) *id = active_capture;
    if (graph) *graph = opaque;
    if (nodes) *nodes = NULL;
    if (count) *count = 0;
    return cudaStreamIsCapturing(stream, status);
}

API int cudaStreamGetCaptureInfo_v2(Stream *stream, int *status, uint64_t *id, void **graph, void **nodes,
                                    size_t *count) {
    return capture_info(stream, status, id, graph, nodes, count);
}

#if CUDA_VERSION >= 13000
API int cudaStreamGetCaptureInfo(Stream *stream, int *status, uint64_t *id, void **graph, void **nodes, void **edges,
                                 size_t *count) {
    if (edges) *edges = NULL;
    return capture_info(stream, status, id, graph, nodes, count);
}
#else
API int cudaStreamGetCaptureInfo(Stream *stream, int *status, uint64_t *id) {
    return capture_info(stream, status, id, NULL, NULL, NULL);
}
#endif

API int cudaGraphInstantiate(void **executable) { return give_opaque(executable); }
API int cudaGraphInstantiateWithFlags(void **executable) { return give_opaque(executable); }
API int cudaUserObjectCreate(void **object) { return give_opaque(object); }

API int cudaGraphGetNodes(void *graph, void **nodes, size_t *count) {
    *count = !nodes; /* PyTorch warns of an empty graph; a caller who wants the nodes gets none */
    return SUCCESS;
}

/* The start of cudaFuncAttributes. */
typedef struct {
    size_t shared_bytes, constant_bytes, local_bytes;
    int threads_per_block, registers, ptx_version, binary_version, cache_mode, dynamic_shared_bytes, carve_out;
} KernelAttributes;

API int cudaFuncGetAttributes(KernelAttributes *attributes, const void *kernel) {
    int architecture = 10 * settings()->major + settings()->minor;
    *attributes = (KernelAttributes){
        .threads_per_block = 1024, .registers = 32, .ptx_version = architecture, .binary_version = architecture};
    return SUCCESS;
}

API int cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks) {
    *blocks = 2;
    return SUCCESS;
}

API int cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks) {
    return cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks);
}
