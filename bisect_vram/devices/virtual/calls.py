"""What becomes of a CUDA call that the C source does not answer.

The lists hold names and ``fnmatch`` patterns. A call that is on none of them does nothing and is named in the result.
"""

from __future__ import annotations

#: An unknown call with such a name fails. Its caller would go on with an unset answer, and a size made of garbage
#: would pass for running out of memory.
MUST_ANSWER = """
    *Get* *Size* *Query* *Create* *Alloc* *Malloc* *Plan* *Find* *Nnz* *Open* *Import* *Export* *Load* *Init*
    *Heuristic* *Estimat* cupti* nccl* nvml*
"""

#: The first need no device, so NVIDIA's own libraries answer them. The last are the driver's private doors: without
#: them, a statically linked runtime finds no driver and says so.
PASSED_ON = """
    cudaGetErrorName cudaGetErrorString cublas*GetVersion* cublas*GetProperty cublas*GetStatus* cublas*GetCudartVersion
    cudnnGetVersion cudnnGetProperty cudnnGetCudartVersion cudnnGetErrorString cudnnGetLastErrorString
    cudnn*VersionCheck cusparseGetError* cusparseGetProperty cusolverGetProperty cusolverGetVersion
    cufftGetProperty cufftGetVersion ncclGetVersion ncclGetErrorString ncclGetLastError
    cuptiGetResultString cuGetProcAddress* cuGetExportTable
"""

#: Questions about a workspace for which there is no published figure. The answer is none, and the result says so.
#: By library: the position of the ``int *`` or of each ``size_t *`` that takes the answer.
NO_WORKSPACE: dict[str, dict[str, int | tuple[int, ...]]] = {
    "cuDNN's batch normalisation": {
        "cudnnGetBatchNormalizationTrainingExReserveSpaceSize": (5,),
        "cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize": (8,),
        "cudnnGetBatchNormalizationBackwardExWorkspaceSize": (10,),
    },
    "cuDNN's CTC loss": {"cudnnGetCTCLossWorkspaceSize": (8,), "cudnnGetCTCLossWorkspaceSize_v8": (5,)},
    "cuFFT": {"cufftXtMakePlanMany": (12,)},
    "cuSPARSE": {"cusparseSp[MS]M_bufferSize": (10,), "cusparseSp[MS]V_bufferSize": (9,)},
    "cuSOLVER": {
        "cusolverDnXgeev_bufferSize": (17, 18),
        "cusolverDnXgeqrf_bufferSize": (10, 11),
        "cusolverDnXpotrf_bufferSize": (8, 9),
        "cusolverDnXsyevd_bufferSize": (11, 12),
        "cusolverDnXsyevBatched_bufferSize": (11, 12),
        "cusolverDnXsytrs_bufferSize": (11, 12),
        "cusolverDn[SDCZ]gesvd_bufferSize": 3,
        "cusolverDn[SDCZ]sytrf_bufferSize": 4,
        "cusolverDn[SDCZ]ge[qt]rf_bufferSize": 5,
        "cusolverDn[SDCZ]potrf_bufferSize": 5,
        "cusolverDn[SDCZ]??gqr_bufferSize": 7,
        "cusolverDn[SDCZ]??ev[dj]_bufferSize": 7,
        "cusolverDn[SDCZ]??evjBatched_bufferSize": 7,
        "cusolverDn[SDCZ]??mqr_bufferSize": 11,
        "cusolverDn[SDCZ]gesvdjBatched_bufferSize": 11,
        "cusolverDn[SDCZ]gesvdj_bufferSize": 12,
        "cusolverDn[SDCZ]gesvdaStridedBatched_bufferSize": 16,
    },
}

#: Factorisations, which must report that they went well: the position of ``info``, and of its length if it has one.
REPORT_SUCCESS: dict[str, tuple[int, int | None]] = {
    "cublas?getrsBatched": (9, None),
    "cublas?geqrfBatched": (6, None),
    "cublas?getrfBatched": (5, 6),
    "cusolverDnXgeev": (21, None),
    "cusolverDnXgeqrf": (14, None),
    "cusolverDnXpotrf": (12, None),
    "cusolverDnXpotrs": (11, None),
    "cusolverDnXsyevd": (15, None),
    "cusolverDnXsyevBatched": (15, 16),
    "cusolverDnXsytrs": (15, None),
    "cusolverDn[SDCZ]geqrf": (8, None),
    "cusolverDn[SDCZ]gesvd": (15, None),
    "cusolverDn[SDCZ]gesvdj": (14, None),
    "cusolverDn[SDCZ]gesvdjBatched": (13, 15),
    "cusolverDn[SDCZ]gesvdaStridedBatched": (18, 20),
    "cusolverDn[SDCZ]getrf": (7, None),
    "cusolverDn[SDCZ]getrs": (9, None),
    "cusolverDn[SDCZ]potrf": (7, None),
    "cusolverDn[SDCZ]potrs": (8, None),
    "cusolverDn[SDCZ]potrfBatched": (5, 6),
    "cusolverDn[SDCZ]potrsBatched": (8, None),
    "cusolverDn[SDCZ]sytrf": (8, None),
    "cusolverDn[SDCZ]??ev[dj]": (9, None),
    "cusolverDn[SDCZ]??evjBatched": (9, 11),
    "cusolverDn[SDCZ]??gqr": (9, None),
    "cusolverDn[SDCZ]??mqr": (13, None),
}

#: Of the calls below, those that would write device memory. The value layer hears when an extension makes one.
KERNELS = (
    "cu*Launch*Kernel* cublas*[gG]emm* cublas?gemv* cublasLtMatmul cudnnBackendExecute cufftXtExec cusparseSpM[MV]"
)

#: These allocate nothing and return nothing that is looked at, so doing nothing changes no figure.
SAFE_TO_IGNORE = {
    "loading and launching kernels": """
        __cuda* cudaLaunchKernel* cudaLaunchCooperativeKernel* cudaFuncSet* cudaKernelSetAttributeForDevice
        cudaMemcpyToSymbol* cuLaunchKernel cuLaunchKernelEx cuLaunchCooperativeKernel cuFuncSetAttribute
        cuFuncSetCacheConfig cuModuleUnload cuTensorMapEncodeTiled cuTensorMapEncodeIm2col
    """,
    "waiting for work that is already done": """
        cudaDeviceSynchronize cudaStreamSynchronize cudaStreamQuery cudaStreamDestroy cudaEventQuery
        cudaEventSynchronize cuStreamSynchronize cuCtxSynchronize
    """,
    "settings, hints and logs": """
        cudaDeviceEnablePeerAccess cudaDeviceSetGraphMemAttribute cudaHostRegister cudaHostUnregister cudaMemAdvise*
        cudaMemPrefetchAsync* cudaMemPoolSetAccess cudaProfilerStart cudaProfilerStop cuCtxSetCurrent cuMemMap
        cuCtxSetLimit cuMemSetAccess cuLogsRegisterCallback cuLogsUnregisterCallback
        nvmlInit nvmlInit_v2 nvmlInitWithFlags nvmlShutdown
    """,
    "graphs, whose memory PyTorch allocates during capture": """
        cudaThreadExchangeStreamCaptureMode cudaGraphLaunch cudaGraphDestroy cudaGraphExecDestroy
        cudaGraphRetainUserObject cudaUserObjectRelease
    """,
    "matrix products": """
        cublasSet* cublasDestroy* cublas*[gG]emm* cublas?gemv* cublas?dot* cublasDotEx cublas?trsm*
        cublasLtDestroy cublasLtMatmul cublasLtMatmulDesc[CDS]* cublasLtMatmulPreference[CDS]*
        cublasLtMatrixLayout[CDS]* cublasLtMatrixTransform cublasLtMatrixTransformDesc[CDS]*
    """,
    "transforms, factorisations and sparse products": """
        cufftCreate cufftDestroy cufftSet* cufftXtExec
        cusolverDnSet* cusolverDnDestroy* cusolverDnCreate* cusolverDnX???v*Set*
        cusparseSet* cusparseDestroy* cusparseCreate[CDM]* cusparseSpMM cusparseSpMV
    """,
    "cuDNN's kernels and descriptors": """
        cudnnSet* cudnnDestroy* cudnnCreate*Descriptor cudnnBackendExecute cudnnBatchNormalization*
        cudnnSpatialTf* cudnnPooling* cudnnRNNForward* cudnnRNNBackward* cudnnRestoreDropoutDescriptor cudnnCTCLoss*
    """,
    "NCCL's housekeeping": """
        ncclCommAbort ncclCommDestroy ncclCommFinalize ncclCommRegister ncclCommDeregister ncclRedOpDestroy
    """,
}
