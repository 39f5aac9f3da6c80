"""What becomes of a CUDA call that the C source does not answer.

Each list holds names and ``fnmatch`` patterns. A call that is on neither succeeds, does nothing, and is named in the
result.
"""

from __future__ import annotations

#: These need no device, so NVIDIA's own libraries answer them.
PASSED_ON = """
    cudaGetErrorName cudaGetErrorString cublas*GetVersion* cublas*GetProperty cublas*GetStatus* cublas*GetCudartVersion
    cudnnGetVersion cudnnGetProperty cudnnGetCudartVersion cudnnGetErrorString cudnnGetLastErrorString
    cudnn*VersionCheck cusparseGetError* cusparseGetProperty cusolverGetProperty cusolverGetVersion
    cufftGetProperty cufftGetVersion ncclGetVersion ncclGetErrorString ncclGetLastError
"""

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
        cuMemSetAccess cuLogsRegisterCallback cuLogsUnregisterCallback
        nvmlInit nvmlInit_v2 nvmlInitWithFlags nvmlShutdown
    """,
    "graphs, whose memory PyTorch allocates during capture": """
        cudaThreadExchangeStreamCaptureMode cudaGraphLaunch cudaGraphDestroy cudaGraphExecDestroy
        cudaGraphRetainUserObject cudaUserObjectRelease
    """,
    "matrix products": """
        cublasSet* cublasDestroy* cublas*[gG]emm* cublas?gemv* cublas?dot* cublasDotEx cublas?trsm* cublas?getr?Batched
        cublasLtDestroy cublasLtMatmul cublasLtMatmulDesc[CDS]* cublasLtMatmulPreference[CDS]*
        cublasLtMatrixLayout[CDS]* cublasLtMatrixTransform cublasLtMatrixTransformDesc[CDS]*
        cusparseSetStream cusolverDnSetStream
    """,
    "cuDNN's kernels and descriptors": """
        cudnnSet* cudnnDestroy* cudnnCreate*Descriptor cudnnBackendExecute cudnnBatchNormalization*
        cudnnSpatialTf* cudnnPooling* cudnnRNNForward* cudnnRNNBackward* cudnnRestoreDropoutDescriptor cudnnCTCLoss*
    """,
    "NCCL's housekeeping": """
        ncclCommAbort ncclCommDestroy ncclCommFinalize ncclCommRegister ncclCommDeregister ncclRedOpDestroy
    """,
}
