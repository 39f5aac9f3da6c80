/* cuDNN's recurrent networks, in the API of cuDNN 8 and in the older one that PyTorch used until 2.1.
 *
 * PyTorch asks where each matrix lies in the flat weight buffer, and makes its parameters views of those places.
 * Each layer and direction holds the input matrices, the recurrent ones and the projection; all the biases follow.
 */
#include "cudnn.h"

enum { LSTM = 2, GRU = 3 };  /* cudnnRNNMode_t */
enum { TRAINING = 1 };       /* cudnnForwardMode_t */

typedef struct {
    int cell, type, inputs, hidden, outputs, layers, directions;
} Network;

static int create(void **descriptor, size_t size) {
    if (!(*descriptor = calloc(1, size))) die("out of host memory");
    return SUCCESS;
}

static int destroy(void *descriptor) {
    free(descriptor);
    return SUCCESS;
}

#define DESCRIPTOR(name, type)                                                                     \
    API int cudnnCreate##name##Descriptor(void **descriptor) { return create(descriptor, sizeof(type)); } \
    API int cudnnDestroy##name##Descriptor(void *descriptor) { return destroy(descriptor); }

DESCRIPTOR(Tensor, Tensor)
DESCRIPTOR(Filter, Tensor)
DESCRIPTOR(RNNData, Tensor)
DESCRIPTOR(RNN, Network)

API int cudnnSetTensorNdDescriptor(Tensor *tensor, int type, int rank, const int *sizes) {
    *tensor = (Tensor){.type = type, .rank = rank < MAX_RANK ? rank : MAX_RANK};
    for (int i = 0; i < tensor->rank; i++) tensor->sizes[i] = sizes[i];
    return SUCCESS;
}

API int cudnnGetFilterNdDescriptor(const Tensor *tensor, int room, int *type, int *format, int *rank, int *sizes) {
    *type = tensor->type;
    *format = 0;
    *rank = tensor->rank;
    for (int i = 0; i < room && i < tensor->rank; i++) sizes[i] = tensor->sizes[i];
    return SUCCESS;
}

API int cudnnGetTensorNdDescriptor(const Tensor *tensor, int room, int *type, int *rank, int *sizes, int *strides) {
    int format;
    for (int i = tensor->rank, stride = 1; i--; stride *= tensor->sizes[i])
        if (i < room) strides[i] = stride;
    return cudnnGetFilterNdDescriptor(tensor, room, type, &format, rank, sizes);
}

API int cudnnSetRNNDataDescriptor(Tensor *data, int type, int layout, int steps, int batch, int features) {
    *data = (Tensor){.type = type, .rank = 3, .sizes = {steps, batch, features}};
    return SUCCESS;
}

API int cudnnSetRNNDescriptor_v8(Network *network, int algorithm, int cell, int bias, int bidirectional, int input_mode,
                                 int type, int precision, int math, int inputs, int hidden, int outputs, int layers) {
    *network = (Network){cell, type, inputs, hidden, outputs, layers, 1 + bidirectional};
    return SUCCESS;
}

static size_t gates(const Network *network) { return network->cell == LSTM ? 4 : network->cell == GRU ? 3 : 1; }

/* Columns are features in, rows are features out. Past the last matrix there are none of either. */
static Tensor matrix(const Network *network, int layer, size_t index) {
    int inputs = layer < network->directions ? network->inputs : network->directions * network->outputs;
    int rows = network->hidden, columns = index < gates(network) ? inputs : network->outputs;
    if (index == 2 * gates(network)) {
        rows = network->outputs < network->hidden ? network->outputs : 0;
        columns = network->hidden;
    }
    return (Tensor){.type = network->type, .rank = 3, .sizes = {1, rows, columns}};
}

static size_t matrix_offset(const Network *network, int layer, size_t index) {
    size_t elements = 0, per_layer = 2 * gates(network) + 1;
    for (size_t i = 0; i < layer * per_layer + index; i++) {
        Tensor earlier = matrix(network, i / per_layer, i % per_layer);
        elements += earlier.sizes[1] * earlier.sizes[2];
    }
    return elements * element_size(network->type);
}

static size_t bias_offset(const Network *network, int layer, size_t index) {
    size_t earlier_biases = (layer * 2 * gates(network) + index) * network->hidden;
    return matrix_offset(network, network->layers * network->directions, 0) +
           earlier_biases * element_size(network->type);
}

API int cudnnGetRNNWeightSpaceSize(void *handle, const Network *network, size_t *size) {
    *size = bias_offset(network, network->layers * network->directions, 0);
    return SUCCESS;
}

API int cudnnGetRNNWeightParams(void *handle, const Network *network, int layer, size_t size, char *weights, int index,
                                Tensor *matrix_shape, void **matrix_start, Tensor *bias_shape, void **bias_start) {
    if (matrix_shape) *matrix_shape = matrix(network, layer, index);
    if (matrix_start) *matrix_start = weights + matrix_offset(network, layer, index);
    if (bias_shape) *bias_shape = (Tensor){.type = network->type, .rank = 3, .sizes = {1, network->hidden, 1}};
    if (bias_start) *bias_start = weights + bias_offset(network, layer, index);
    return SUCCESS;
}

/* Scratch for one layer's gates; for training, every layer's gates and states are kept for the backward pass. */
API int cudnnGetRNNTempSpaceSizes(void *handle, const Network *network, int mode, const Tensor *data, size_t *scratch,
                                  size_t *kept) {
    NOTE_ONCE("estimate", "The workspaces of cuDNN's recurrent layers are a rough estimate, checked against no card.");
    size_t state =
        data->sizes[0] * data->sizes[1] * network->hidden * network->directions * element_size(network->type);
    if (scratch) *scratch = state * gates(network);
    if (kept) *kept = mode == TRAINING ? state * (gates(network) + 2) * network->layers : 0;
    return SUCCESS;
}

API int cudnnDropoutGetStatesSize(void *handle, size_t *size) {
    *size = MIB;
    return SUCCESS;
}

/* The older API learns the input's size and type from a descriptor of one time step: batch by features. */

API int cudnnSetRNNDescriptor_v6(void *handle, Network *network, int hidden, int layers, void *dropout, int input_mode,
                                 int bidirectional, int cell) {
    *network = (Network){cell, FLOAT32, 0, hidden, hidden, layers, 1 + bidirectional};
    return SUCCESS;
}

API int cudnnSetRNNProjectionLayers(void *handle, Network *network, int outputs) {
    network->outputs = outputs;
    return SUCCESS;
}

static Network *fed_with(Network *network, const Tensor *step) {
    network->type = step->type;
    network->inputs = step->sizes[1];
    return network;
}

API int cudnnGetRNNParamsSize(void *handle, Network *network, const Tensor *step, size_t *size) {
    return cudnnGetRNNWeightSpaceSize(handle, fed_with(network, step), size);
}

API int cudnnGetRNNLinLayerMatrixParams(void *handle, Network *network, int layer, const Tensor *step, void *all,
                                        char *weights, int index, Tensor *shape, void **start) {
    return cudnnGetRNNWeightParams(handle, fed_with(network, step), layer, 0, weights, index, shape, start, NULL, NULL);
}

API int cudnnGetRNNLinLayerBiasParams(void *handle, Network *network, int layer, const Tensor *step, void *all,
                                      char *weights, int index, Tensor *shape, void **start) {
    return cudnnGetRNNWeightParams(handle, fed_with(network, step), layer, 0, weights, index, NULL, NULL, shape, start);
}

API int cudnnGetRNNWorkspaceSize(void *handle, Network *network, int count, Tensor *const *steps, size_t *size) {
    Tensor data = {.sizes = {count, steps[0]->sizes[0]}};
    return cudnnGetRNNTempSpaceSizes(handle, fed_with(network, steps[0]), TRAINING, &data, size, NULL);
}

API int cudnnGetRNNTrainingReserveSize(void *handle, Network *network, int count, Tensor *const *steps, size_t *size) {
    Tensor data = {.sizes = {count, steps[0]->sizes[0]}};
    return cudnnGetRNNTempSpaceSizes(handle, fed_with(network, steps[0]), TRAINING, &data, NULL, size);
}
