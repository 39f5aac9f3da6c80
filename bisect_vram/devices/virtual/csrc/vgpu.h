/* The virtual GPU: a preloaded library that answers CUDA, cuBLAS, cuDNN, NCCL and NVML calls.
 *
 * Device memory is lazily mapped host memory, so a device pointer is a valid host pointer. Kernels do nothing.
 * No CUDA header is needed: handles are `void *`, enums are `int`, and each file declares the structs that it fills.
 * The build defines CUDA_VERSION (12010 for 12.1), on which some layouts depend.
 */
#pragma once
#define _GNU_SOURCE
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define API __attribute__((visibility("default")))
#define MIB ((size_t)1 << 20)
#define MAX_CARDS 16
#define GRANULE (2 * MIB)       /* the driver hands out memory in these */
#define REAL_COPY_LIMIT MIB     /* larger copies are skipped, or weights would fill the host's RAM */
#define DRIVER_VERSION (CUDA_VERSION > 13000 ? CUDA_VERSION : 13000)

/* The runtime and the driver share these codes. */
enum { SUCCESS = 0, INVALID_VALUE = 1, OUT_OF_MEMORY = 2, NO_DEVICE = 100, INVALID_DEVICE = 101, NOT_SUPPORTED = 801 };

static inline size_t round_up(size_t size, size_t unit) { return (size + unit - 1) / unit * unit; }

/* settings.c */
typedef struct {
    const char *name;
    const char *folder; /* shared by the processes of a run */
    size_t capacity, context;
    int cards, major, minor, processors, threads_per_processor, shared_memory;
    int memory_clock, bus_width; /* kHz and bits */
} Settings;
const Settings *settings(void);
void note(const char *kind, const char *format, ...) __attribute__((format(printf, 2, 3)));
void unknown_call(const char *name);
_Noreturn void die(const char *what);

#define NOTE_ONCE(...)                                                    \
    do {                                                                  \
        static bool noted;                                                \
        if (!__atomic_exchange_n(&noted, true, __ATOMIC_RELAXED)) note(__VA_ARGS__); \
    } while (0)

/* cards.c. A "card" is NVML's index; a "device" is CUDA's, which CUDA_VISIBLE_DEVICES renumbers. */
int card_count(void);
int device_count(void);
int card_of(int device); /* -1 when there is no such device */
int current_device(void);
int current_card(void);  /* also creates the card's context */
int fail(int error);     /* sets the thread's last error */
void card_uuid(int card, unsigned char uuid[16]);

/* extensions.c */
const char *library_at(const void *address); /* its path; quicker than dladdr, which looks for a symbol */
void written_by(const void *caller); /* the code at this address writes device memory */

/* properties.c */
int cudaDeviceGetAttribute(int *value, int attribute, int device);

/* ledger.c: what every process of the run holds on every card */
typedef struct {
    unsigned pid;
    size_t bytes;
} Holder;
void open_context(int card);
bool has_context(int card);
bool charge(int card, size_t bytes); /* false when the card is full */
void refund(int card, size_t bytes);
void charge_managed(int card, int64_t bytes);
size_t card_used(int card);
int card_holders(int card, Holder *holders, int room); /* returns how many there are */

/* arena.c: address ranges */
typedef enum { DEVICE_MEMORY, MANAGED_MEMORY, POOL_MEMORY, PINNED_MEMORY, ADDRESSES_ONLY } Kind;
typedef struct {
    char *start;
    size_t size, requested;
    Kind kind;
    int card;
} Range;
void *claim_range(int card, size_t size, Kind kind);
bool release_range(void *start, Range *released);
bool find_range(const void *inside, Range *found);
void zero_lazily(void *start, size_t size);

/* memory.c, pools.c */
int cudaFree(void *pointer);
int cudaMemGetInfo(size_t *free_bytes, size_t *total);
void copy_bytes(void *to, const void *from, size_t size);
void return_to_pool(const Range *range);
