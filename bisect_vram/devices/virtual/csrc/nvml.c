/* NVML, answered from the ledger. A card's handle is its index plus one. */
#include "vgpu.h"

enum { NVML_INVALID_ARGUMENT = 2, NVML_NOT_SUPPORTED = 3, NVML_NOT_FOUND = 6, NVML_INSUFFICIENT_SIZE = 7 };
#define MAX_LISTED 256

typedef uintptr_t Handle;

API const char *nvmlErrorString(int error) { return "not supported by the virtual GPU"; }

API int nvmlSystemGetDriverVersion(char *version, unsigned room) {
    snprintf(version, room, "999.0");
    return SUCCESS;
}

API int nvmlSystemGetCudaDriverVersion_v2(int *version) {
    *version = DRIVER_VERSION;
    return SUCCESS;
}

API int nvmlSystemGetCudaDriverVersion(int *version) { return nvmlSystemGetCudaDriverVersion_v2(version); }

API int nvmlDeviceGetCount_v2(unsigned *count) {
    *count = card_count();
    return SUCCESS;
}

API int nvmlDeviceGetHandleByIndex_v2(unsigned card, Handle *handle) {
    *handle = card + 1;
    return card < (unsigned)card_count() ? SUCCESS : NVML_INVALID_ARGUMENT;
}

API int nvmlDeviceGetHandleByPciBusId_v2(const char *id, Handle *handle) {
    unsigned bus;
    return sscanf(id, "%*x:%x", &bus) == 1 ? nvmlDeviceGetHandleByIndex_v2(bus - 1, handle) : NVML_NOT_FOUND;
}

API int nvmlDeviceGetIndex(Handle handle, unsigned *card) {
    *card = handle - 1;
    return SUCCESS;
}

API int nvmlDeviceGetName(Handle handle, char *name, unsigned room) {
    snprintf(name, room, "%s", settings()->name);
    return SUCCESS;
}

API int nvmlDeviceGetUUID(Handle handle, char *text, unsigned room) {
    unsigned char uuid[16];
    char whole[48] = "GPU";
    card_uuid(handle - 1, uuid);
    for (int i = 0; i < 16; i++) {
        bool starts_group = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
        sprintf(whole + strlen(whole), starts_group ? "-%02x" : "%02x", uuid[i]);
    }
    snprintf(text, room, "%s", whole);
    return SUCCESS;
}

API int nvmlDeviceGetHandleByUUID(const char *text, Handle *handle) {
    unsigned card;
    return sscanf(text, "GPU-%2x", &card) == 1 ? nvmlDeviceGetHandleByIndex_v2(card, handle) : NVML_NOT_FOUND;
}

API int nvmlDeviceGetCudaComputeCapability(Handle handle, int *major, int *minor) {
    *major = settings()->major;
    *minor = settings()->minor;
    return SUCCESS;
}

typedef struct {
    uint64_t total, free, used;
} Memory;

typedef struct {
    unsigned version;
    uint64_t total, reserved, free, used;
} Memory2;

API int nvmlDeviceGetMemoryInfo(Handle handle, Memory *memory) {
    size_t total = settings()->capacity, used = card_used(handle - 1);
    *memory = (Memory){total, total - used, used};
    return SUCCESS;
}

API int nvmlDeviceGetMemoryInfo_v2(Handle handle, Memory2 *memory) {
    size_t total = settings()->capacity, used = card_used(handle - 1);
    *memory = (Memory2){memory->version, total, 0, total - used, used};
    return SUCCESS;
}

typedef struct {
    unsigned pid;
    uint64_t used;
    unsigned gpu_instance, compute_instance; /* not in the first version */
} Process;

static int list_processes(Handle handle, unsigned *count, char *processes, size_t entry_size) {
    Holder holders[MAX_LISTED];
    unsigned room = processes ? *count : 0;
    *count = card_holders(handle - 1, holders, MAX_LISTED);
    if (*count > room) return NVML_INSUFFICIENT_SIZE;
    for (unsigned i = 0; i < *count; i++) {
        Process process = {holders[i].pid, holders[i].bytes, UINT32_MAX, UINT32_MAX};
        memcpy(processes + i * entry_size, &process, entry_size);
    }
    return SUCCESS;
}

API int nvmlDeviceGetComputeRunningProcesses(Handle handle, unsigned *count, char *processes) {
    return list_processes(handle, count, processes, sizeof(Process) - 2 * sizeof(unsigned));
}

API int nvmlDeviceGetComputeRunningProcesses_v2(Handle handle, unsigned *count, char *processes) {
    return list_processes(handle, count, processes, sizeof(Process));
}

API int nvmlDeviceGetComputeRunningProcesses_v3(Handle handle, unsigned *count, char *processes) {
    return list_processes(handle, count, processes, sizeof(Process));
}

API int nvmlDeviceGetUtilizationRates(Handle handle, unsigned rates[2]) {
    rates[0] = rates[1] = 0;
    return SUCCESS;
}

API int nvmlDeviceGetNvLinkRemoteDeviceType(void) { return NVML_NOT_SUPPORTED; }
API int nvmlDeviceGetNvLinkRemotePciInfo_v2(void) { return NVML_NOT_SUPPORTED; }
API int nvmlDeviceGetGpuFabricInfoV(void) { return NVML_NOT_SUPPORTED; }
