/* What a card says about itself. */
#include "vgpu.h"
#include <stddef.h>

#if CUDA_VERSION >= 13000
#define BEFORE_13(fields)
#else
#define BEFORE_13(fields) fields
#endif

/* cudaDeviceProp, as far as every CUDA since 11.0 has it. */
typedef struct {
    char name[256];
    unsigned char uuid[16];
    char luid[12];
    size_t total_memory, shared_memory_per_block;
    int registers_per_block, warp_size;
    size_t pitch;
    int threads_per_block, block_size[3], grid_size[3];
    BEFORE_13(int clock_rate;)
    size_t constant_memory;
    int major, minor;
    size_t texture_alignment, texture_pitch_alignment;
    BEFORE_13(int overlap;)
    int processors;
    BEFORE_13(int kernel_timeout;)
    int integrated, can_map_host_memory;
    BEFORE_13(int compute_mode; int linear_texture_limit;)
    int texture_and_surface_limits[39];
    size_t surface_alignment;
    int concurrent_kernels, ecc, pci_bus, pci_device, pci_domain, tcc, copy_engines, unified_addressing;
    BEFORE_13(int memory_clock_rate;)
    int bus_width, l2_size, persisting_l2_size, threads_per_processor, stream_priorities, global_l1, local_l1;
    size_t shared_memory_per_processor;
    int registers_per_processor, managed_memory, multi_gpu_board, board_group, host_atomics;
    BEFORE_13(int precision_ratio;)
    int pageable_access, concurrent_managed_access, preemption, host_pointers, cooperative_launch;
    BEFORE_13(int cooperative_multi_device_launch;)
    size_t shared_memory_opt_in;
    int host_page_tables, direct_managed_access, blocks_per_processor, access_window;
    size_t reserved_shared_memory;
} Properties;
_Static_assert(offsetof(Properties, processors) == (CUDA_VERSION >= 13000 ? 384 : 388), "layout");
_Static_assert(offsetof(Properties, reserved_shared_memory) == (CUDA_VERSION >= 13000 ? 696 : 720), "layout");

#define CLOCK 1500000 /* kHz */
#define PROPERTIES_SIZE (CUDA_VERSION >= 13000 ? 1008 : CUDA_VERSION >= 12000 ? 1032 : 728)

static Properties describe(int card) {
    const Settings *gpu = settings();
    size_t reserved_shared_memory = gpu->major >= 8 ? 1024 : 0;
    Properties properties = {
        .total_memory = gpu->capacity,
        .major = gpu->major,
        .minor = gpu->minor,
        .processors = gpu->processors,
        .threads_per_processor = gpu->threads_per_processor,
        .blocks_per_processor = gpu->threads_per_processor == 2048 ? 32 : 16,
        .shared_memory_per_block = 48 << 10,
        .shared_memory_per_processor = gpu->shared_memory,
        .shared_memory_opt_in = gpu->shared_memory - reserved_shared_memory,
        .reserved_shared_memory = reserved_shared_memory,
        .registers_per_block = 65536,
        .registers_per_processor = 65536,
        .warp_size = 32,
        .threads_per_block = 1024,
        .block_size = {1024, 1024, 64},
        .grid_size = {INT32_MAX, 65535, 65535},
        .pitch = INT32_MAX,
        .constant_memory = 65536,
        .texture_alignment = 512,
        .bus_width = gpu->bus_width,
        .l2_size = 40 * MIB,
        .pci_bus = card + 1,
        .can_map_host_memory = 1,
        .concurrent_kernels = 1,
        .unified_addressing = 1,
        .stream_priorities = 1,
        .managed_memory = 1,
        .concurrent_managed_access = 1,
        .cooperative_launch = 1,
    };
    BEFORE_13(properties.clock_rate = CLOCK; properties.memory_clock_rate = gpu->memory_clock;)
    snprintf(properties.name, sizeof properties.name, "%s", gpu->name);
    card_uuid(card, properties.uuid);
    return properties;
}

API int cudaGetDeviceProperties(Properties *properties, int device) {
    if (card_of(device) < 0) return fail(INVALID_DEVICE);
    memset(properties, 0, PROPERTIES_SIZE);
    *properties = describe(card_of(device));
    return SUCCESS;
}

API int cudaGetDeviceProperties_v2(Properties *properties, int device) {
    return cudaGetDeviceProperties(properties, device);
}

/* The numbers are those of cudaDeviceAttr and CUdevice_attribute. A feature that is not listed is absent. */
static int attribute_of(const Properties *card, int attribute) {
    switch (attribute) {
    case 1: return card->threads_per_block;
    case 2 ... 4: return card->block_size[attribute - 2];
    case 5 ... 7: return card->grid_size[attribute - 5];
    case 8: return card->shared_memory_per_block;
    case 9: return card->constant_memory;
    case 10: return card->warp_size;
    case 12: return card->registers_per_block;
    case 13: return CLOCK;
    case 16: return card->processors;
    case 19: return card->can_map_host_memory;
    case 33: return card->pci_bus;
    case 36: return settings()->memory_clock;
    case 37: return card->bus_width;
    case 38: return card->l2_size;
    case 39: return card->threads_per_processor;
    case 41: return card->unified_addressing;
    case 75: return card->major;
    case 76: return card->minor;
    case 81: return card->shared_memory_per_processor;
    case 82: return card->registers_per_processor;
    case 83: return card->managed_memory;
    case 89: return card->concurrent_managed_access;
    case 95: return card->cooperative_launch;
    case 97: return card->shared_memory_opt_in;
    case 102: /* virtual memory management */
    case 115: /* memory pools */ return 1;
    case 106: return card->blocks_per_processor;
    case 111: return card->reserved_shared_memory;
    case 120: /* cluster launch */ return card->major >= 9;
    default: return 0;
    }
}

API int cudaDeviceGetAttribute(int *value, int attribute, int device) {
    if (card_of(device) < 0) return fail(INVALID_DEVICE);
    Properties properties = describe(card_of(device));
    *value = attribute_of(&properties, attribute);
    return SUCCESS;
}

API int cudaDeviceGetPCIBusId(char *id, int room, int device) {
    snprintf(id, room, "0000:%02X:00.0", card_of(device) + 1);
    return SUCCESS;
}

API int cudaDriverGetVersion(int *version) {
    *version = DRIVER_VERSION;
    return SUCCESS;
}

API int cudaRuntimeGetVersion(int *version) {
    *version = CUDA_VERSION;
    return SUCCESS;
}
