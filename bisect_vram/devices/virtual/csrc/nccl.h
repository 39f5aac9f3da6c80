/* What the NCCL files share. */
#pragma once
#include "vgpu.h"

#define MAX_RANKS 64

enum { NCCL_INVALID_ARGUMENT = 4 };
typedef enum { I8, U8, I32, U32, I64, U64, F16, F32, F64, BF16, F8_E4M3, F8_E5M2 } DataType; /* ncclDataType_t */
typedef enum { SUM, PRODUCT, MAXIMUM, MINIMUM, AVERAGE } Reduction;                         /* ncclRedOp_t */
typedef enum { COLLECTIVES, POINT_TO_POINT } Channel;

typedef struct {
    char name[128];
    int size, rank, splits;
    long sent[2][MAX_RANKS], received[2][MAX_RANKS];
} Communicator;

void post(Communicator *group, Channel channel, int peer, const void *data, size_t size);
void collect(Communicator *group, Channel channel, int peer, void *data, size_t size);

/* reduce.c */
size_t width_of(DataType type);
void reduce(void *result, const void *parts, int part_count, size_t count, DataType type, Reduction reduction);
