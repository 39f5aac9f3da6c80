/* A CUDA driver with one card. It does not start in a mount namespace other than $ONLY_IN, nor with $NOT_WITH set. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int cuInit(void) {
    char here[64] = "", *only_in = getenv("ONLY_IN"), *not_with = getenv("NOT_WITH");
    readlink("/proc/self/ns/mnt", here, sizeof here - 1);
    return (only_in && strcmp(only_in, here)) || (not_with && getenv(not_with)) ? 100 : 0;
}
int cuDriverGetVersion(int *version) { return *version = 13000, 0; }
int cuDeviceGetCount(int *count) { return *count = 1, 0; }
int cuDeviceGet(int *device) { return *device = 0; }
int cuDeviceGetUuid(char *uuid) { return strcpy(uuid, "a stand-in"), 0; }
int cuDeviceGetName(char *name) { return strcpy(name, "Shy"), 0; }
int cuDeviceGetAttribute(int *value, int attribute) { return *value = attribute == 75 ? 8 : 0, 0; }
int cuDeviceTotalMem_v2(size_t *total) { return *total = 8ul << 30, 0; }
int cuDevicePrimaryCtxRetain(void) { return 0; }
