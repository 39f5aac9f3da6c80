/* The model of cuDNN's workspaces.
 *
 * Tensor cores read channels-last data, sixteen bytes of channels at a time. Given anything else, cuDNN transposes
 * and pads the operands into its workspace, so the workspace is the size of the tensors that it has to copy.
 */
#include "cudnn.h"

#define BOOKKEEPING 512
#define VECTOR 16                 /* bytes */
#define FEWEST_CHANNELS 4         /* in a group; depthwise layers and RGB images have kernels of their own */
#define PARTIAL_SUMS (800 * 1024) /* an RTX 3090 took 0.7 to 1.1 MiB, whatever the size of the image */

static size_t bytes_of(const Tensor *tensor) {
    size_t bytes = element_size(tensor->type);
    for (int i = 0; i < tensor->rank; i++) bytes *= tensor->sizes[i];
    return bytes;
}

static bool is_channels_last(const Tensor *tensor) { return tensor->strides[1] == 1 && tensor->sizes[1] > 1; }

/* A filter of one pixel that leaves none out multiplies two matrices, in whichever layout they are. */
static bool is_matrix_product(const Convolution *convolution) {
    for (int i = 2; i < convolution->filter.rank; i++)
        if (convolution->filter.sizes[i] > 1 || convolution->input.sizes[i] != convolution->output.sizes[i]) return false;
    return true;
}

static bool uses_tensor_cores(const Convolution *convolution) {
    if (convolution->filter.sizes[1] < FEWEST_CHANNELS) return false;
    switch (convolution->input.type) {
    case FLOAT16: return settings()->major >= 7;
    case BFLOAT16:
    case FLOAT32: /* as TF32, which PyTorch allows in convolutions by default */ return settings()->major >= 8;
    default: return false;
    }
}

/* Bytes that hold so many channels of each group once they are padded to whole vectors. */
static size_t padded(size_t bytes, int64_t channels, int type) {
    return bytes / channels * round_up(channels, VECTOR / element_size(type));
}

size_t convolution_workspace(const Convolution *convolution, Pass pass) {
    if (!uses_tensor_cores(convolution) || is_channels_last(&convolution->input)) return 0;
    int type = convolution->input.type;
    if (type == FLOAT32 && is_matrix_product(convolution)) return 0;
    int64_t inputs = convolution->filter.sizes[1], groups = convolution->input.sizes[1] / inputs;
    int64_t outputs = convolution->filter.sizes[0] / groups;
    size_t bytes = BOOKKEEPING + padded(bytes_of(&convolution->input), inputs, type);
    bytes += padded(padded(bytes_of(&convolution->filter), inputs, type), outputs, type);
    /* Ampere's and Ada's TF32 kernels write the forward result in PyTorch's layout themselves. */
    if (pass != FORWARD || type != FLOAT32 || settings()->major != 8)
        bytes += padded(bytes_of(&convolution->output), outputs, type);
    /* Processors share out the pixels, and a 16-bit gradient cannot hold what each has summed. */
    if (pass == FILTER_GRADIENT && type != FLOAT32) bytes += PARTIAL_SUMS;
    return bytes;
}

/* The query's gradient is accumulated in fp32, beside one sum for each row: what cuDNN's front end reserves when it
 * builds the same graph from parts. */
size_t attention_backward_workspace(const Tensor *query) {
    size_t elements = bytes_of(query) / element_size(query->type);
    return sizeof(float) * (elements + elements / query->sizes[query->rank - 1]);
}
