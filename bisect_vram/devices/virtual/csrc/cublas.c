/* cuBLAS and its relatives. PyTorch allocates their workspaces itself, so a handle is all that they need. */
#include "vgpu.h"

/* PyTorch keeps a workspace for each handle, so no two may be equal. */
static int new_handle(void **handle) {
    current_card();
    if (!(*handle = calloc(1, 256))) die("out of host memory");
    return SUCCESS;
}

API int cublasCreate_v2(void **handle) { return new_handle(handle); }
API int cublasLtCreate(void **handle) { return new_handle(handle); }
API int cudnnCreate(void **handle) { return new_handle(handle); }
API int cusparseCreate(void **handle) { return new_handle(handle); }
API int cusolverDnCreate(void **handle) { return new_handle(handle); }

API int cudnnGetStream(void *handle, void **stream) {
    *stream = NULL;
    return SUCCESS;
}

API int cublasGetMathMode(void *handle, int *mode) {
    *mode = 0;
    return SUCCESS;
}

API int cublasGetPointerMode_v2(void *handle, int *mode) { return cublasGetMathMode(handle, mode); }

typedef struct {
    uint64_t algorithm[8];
    size_t workspace;
    int status;
    float waves;
    int reserved[4];
} Heuristic;

API int cublasLtMatmulAlgoGetHeuristic(void *handle, void *operation, void *a, void *b, void *c, void *d,
                                       void *preference, int wanted, Heuristic *results, int *found) {
    results[0] = (Heuristic){0};
    *found = 1;
    return SUCCESS;
}
