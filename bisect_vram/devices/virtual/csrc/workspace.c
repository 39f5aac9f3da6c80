/* The model of cuDNN's workspaces.
 *
 * Tensor cores read channels-last data. Given anything else, cuDNN transposes the operands into its workspace, so
 * the workspace is the size of the tensors that it has to transpose.
 */
#include "cudnn.h"

#define BOOKKEEPING 512

static size_t bytes_of(const Tensor *tensor) {
    size_t bytes = element_size(tensor->type);
    for (int i = 0; i < tensor->rank; i++) bytes *= tensor->sizes[i];
    return bytes;
}

static bool is_channels_last(const Tensor *tensor) { return tensor->strides[1] == 1 && tensor->sizes[1] > 1; }

static bool uses_tensor_cores(const Convolution *convolution) {
    bool depthwise = convolution->filter.sizes[1] == 1;
    if (depthwise) return false;
    switch (convolution->input.type) {
    case FLOAT16: return settings()->major >= 7;
    case BFLOAT16:
    case FLOAT32: /* as TF32, which PyTorch allows in convolutions by default */ return settings()->major >= 8;
    default: return false;
    }
}

size_t convolution_workspace(const Convolution *convolution, bool forward) {
    if (!uses_tensor_cores(convolution) || is_channels_last(&convolution->input)) return 0;
    /* Ampere's and Ada's TF32 kernels write the forward result in PyTorch's layout themselves. */
    bool writes_in_place = forward && convolution->input.type == FLOAT32 && settings()->major == 8;
    size_t output = writes_in_place ? 0 : bytes_of(&convolution->output);
    return bytes_of(&convolution->input) + bytes_of(&convolution->filter) + output + BOOKKEEPING;
}

/* The query's gradient is accumulated in fp32, beside one sum for each row: what cuDNN's front end reserves when it
 * builds the same graph from parts. */
size_t attention_backward_workspace(const Tensor *query) {
    size_t elements = bytes_of(query) / element_size(query->type);
    return sizeof(float) * (elements + elements / query->sizes[query->rank - 1]);
}
