/* cuDNN's graph API, through which PyTorch runs convolutions and attention.
 *
 * A descriptor keeps only what the workspace depends on. The size is worked out when a convolution is finalized, and
 * is handed on from operation to graph, engine, configuration and plan. PyTorch then allocates it, as on a card.
 */
#include "cudnn.h"

enum { BAD_PARAMETER = 3 };
enum { TYPE_INT64 = 3, TYPE_DESCRIPTOR = 15, TYPE_INT32 = 23 };              /* cudnnBackendAttributeType_t */
enum { FORWARD_OPERATION = 10, FILTER_OPERATION = 11, DATA_OPERATION = 12 }; /* cudnnBackendDescriptorType_t */

enum { /* cudnnBackendAttributeName_t */
    HEURISTIC_GRAPH = 201, HEURISTIC_RESULTS = 202,
    CONFIG_ENGINE = 300, CONFIG_KNOBS = 302, CONFIG_WORKSPACE = 303,
    PLAN_CONFIG = 401, PLAN_WORKSPACE = 402,
    FORWARD_W = 703, FORWARD_X = 704, FORWARD_Y = 705,
    DATA_W = 709, DATA_X = 710, DATA_Y = 711,
    FILTER_W = 715, FILTER_X = 716, FILTER_Y = 717,
    GRAPH_OPERATIONS = 801, GRAPH_ENGINE_COUNT = 802,
    TENSOR_TYPE = 901, TENSOR_SIZES = 902, TENSOR_STRIDES = 903,
    ENGINE_GRAPH = 1300, ENGINE_INDEX = 1301, ENGINE_KNOBS = 1302,
    ATTENTION_BACKWARD_QUERY = 2851,
};

/* Engine 0 takes the workspace and engine 1 takes none. PyTorch moves on to the next engine when a workspace does
 * not fit, so an estimate alone never runs a card out of memory. */
#define ENGINES 2

typedef struct {
    int type;
    Tensor tensor;
    Convolution convolution;
    int64_t workspace, engine;
} Descriptor;

API int cudnnBackendCreateDescriptor(int type, Descriptor **descriptor) {
    if (!(*descriptor = calloc(1, sizeof(Descriptor)))) die("out of host memory");
    (*descriptor)->type = type;
    return SUCCESS;
}

API int cudnnBackendDestroyDescriptor(Descriptor *descriptor) {
    free(descriptor);
    return SUCCESS;
}

static void inherit(Descriptor *heir, const Descriptor *from, int64_t engine) {
    heir->workspace = from->workspace;
    heir->engine = engine;
}

API int cudnnBackendSetAttribute(Descriptor *descriptor, int name, int type, int64_t count, const void *values) {
    Descriptor *const *others = values;
    switch (name) {
    case TENSOR_TYPE: descriptor->tensor.type = *(const int *)values; break;
    case TENSOR_SIZES:
    case TENSOR_STRIDES:
        if (count > MAX_RANK) return BAD_PARAMETER;
        descriptor->tensor.rank = count;
        memcpy(name == TENSOR_SIZES ? descriptor->tensor.sizes : descriptor->tensor.strides, values, count * 8);
        break;
    case FORWARD_X: case DATA_X: case FILTER_X: descriptor->convolution.input = others[0]->tensor; break;
    case FORWARD_W: case DATA_W: case FILTER_W: descriptor->convolution.filter = others[0]->tensor; break;
    case FORWARD_Y: case DATA_Y: case FILTER_Y: descriptor->convolution.output = others[0]->tensor; break;
    case ATTENTION_BACKWARD_QUERY:
        NOTE_ONCE("estimate", "The workspace of cuDNN's attention is an estimate.");
        descriptor->workspace = attention_backward_workspace(&others[0]->tensor);
        break;
    case GRAPH_OPERATIONS:
        for (int64_t i = 0; i < count; i++) descriptor->workspace += others[i]->workspace;
        break;
    case ENGINE_GRAPH: descriptor->workspace = others[0]->workspace; break;
    case ENGINE_INDEX: descriptor->engine = *(const int64_t *)values; break;
    case HEURISTIC_GRAPH: case CONFIG_ENGINE: case PLAN_CONFIG:
        inherit(descriptor, others[0], others[0]->engine);
        break;
    }
    return SUCCESS;
}

API int cudnnBackendFinalize(Descriptor *descriptor) {
    if (descriptor->type >= FORWARD_OPERATION && descriptor->type <= DATA_OPERATION) {
        NOTE_ONCE("estimate", "cuDNN's convolution workspaces are an estimate; they count towards peak and reserved.");
        descriptor->workspace = convolution_workspace(&descriptor->convolution, descriptor->type - FORWARD_OPERATION);
    }
    return SUCCESS;
}

API int cudnnBackendGetAttribute(Descriptor *descriptor, int name, int type, int64_t room, int64_t *count,
                                 void *values) {
    Descriptor **others = values;
    int64_t found = 1, number = 0;
    if (!values) room = 0;
    switch (name) {
    case HEURISTIC_RESULTS:
        found = room && room < ENGINES ? room : ENGINES;
        for (int64_t engine = 0; engine < found && room; engine++) inherit(others[engine], descriptor, engine);
        break;
    case CONFIG_ENGINE:
    case PLAN_CONFIG:
        if (room) inherit(others[0], descriptor, descriptor->engine);
        break;
    case CONFIG_WORKSPACE:
    case PLAN_WORKSPACE: number = descriptor->engine == 0 ? descriptor->workspace : 0; break;
    case GRAPH_ENGINE_COUNT: number = ENGINES; break;
    case ENGINE_INDEX: number = descriptor->engine; break;
    case CONFIG_KNOBS:
    case ENGINE_KNOBS: found = 0; break;
    default: found = type == TYPE_INT64 || type == TYPE_INT32 || type == TYPE_DESCRIPTOR; /* lists of notes are empty */
    }
    if (count) *count = found;
    if (room && type == TYPE_INT64) *(int64_t *)values = number;
    if (room && type == TYPE_INT32) *(int32_t *)values = number;
    return SUCCESS;
}
