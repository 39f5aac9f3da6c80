/* What the cuDNN files share. */
#pragma once
#include "vgpu.h"

#define MAX_RANK 12

enum { FLOAT32, FLOAT64, FLOAT16, BFLOAT16 = 9 }; /* cudnnDataType_t */

typedef struct {
    int type, rank;
    int64_t sizes[MAX_RANK], strides[MAX_RANK]; /* batch, channels, then space */
} Tensor;

/* Named as in the forward pass, whichever of the three is being computed. */
typedef struct {
    Tensor input, filter, output;
} Convolution;

typedef enum { FORWARD, FILTER_GRADIENT, INPUT_GRADIENT } Pass; /* in the order of cuDNN's operations */

static inline size_t element_size(int type) {
    return type == FLOAT64 ? 8 : type == FLOAT32 ? 4 : type == FLOAT16 || type == BFLOAT16 ? 2 : 1;
}

size_t convolution_workspace(const Convolution *convolution, Pass pass);
size_t attention_backward_workspace(const Tensor *query);
