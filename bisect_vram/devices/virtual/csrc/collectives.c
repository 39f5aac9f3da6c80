/* NCCL's collectives. Each is a pattern of who sends to whom: a rank posts its messages at once, and waits for the
 * others' at the end of the call, or of the enclosing ncclGroupStart and ncclGroupEnd. */
#include "nccl.h"

#define EVERYONE (-1)
#define NOBODY (-2)
#define NO_REDUCTION (-1)
/* Large floating-point tensors hold made-up values anyway. Integers are token ids and pickled objects. */
#define INTEGER_LIMIT (16 * MIB)

typedef struct Transfer {
    Communicator *group;
    Channel channel;
    const char *source;
    char *target;
    size_t count; /* elements in one message */
    DataType type;
    int to, from;  /* a rank, EVERYONE or NOBODY */
    bool scatter;  /* each rank gets its own part of the source */
    int reduction; /* without one, messages from everyone are laid side by side */
    struct Transfer *next;
} Transfer;

static __thread Transfer *first_waiting, *last_waiting;
static __thread int depth;

static void receive(const Transfer *transfer) {
    size_t size = transfer->count * width_of(transfer->type);
    int ranks = transfer->group->size;
    if (transfer->from >= 0) collect(transfer->group, transfer->channel, transfer->from, transfer->target, size);
    if (transfer->from != EVERYONE) return;

    char *parts = transfer->reduction == NO_REDUCTION ? transfer->target : malloc(ranks * size);
    if (!parts) die("out of host memory");
    for (int peer = 0; peer < ranks; peer++)
        collect(transfer->group, transfer->channel, peer, parts + peer * size, size);
    if (transfer->reduction == NO_REDUCTION) return;
    reduce(transfer->target, parts, ranks, transfer->count, transfer->type, transfer->reduction);
    free(parts);
}

API int ncclGroupStart(void) {
    depth++;
    return SUCCESS;
}

API int ncclGroupEnd(void) {
    if (depth) depth--;
    while (!depth && first_waiting) {
        Transfer *transfer = first_waiting;
        first_waiting = transfer->next;
        receive(transfer);
        free(transfer);
    }
    return SUCCESS;
}

static int start(Transfer transfer) {
    size_t size = transfer.count * width_of(transfer.type);
    bool integers = transfer.type <= U64;
    if (integers && size > INTEGER_LIMIT)
        NOTE_ONCE("nccl", "NCCL did not move an integer tensor of over 16 MiB, so its values are made up.");
    if (!size || size > (integers ? INTEGER_LIMIT : REAL_COPY_LIMIT)) return SUCCESS;

    for (int peer = 0; peer < transfer.group->size; peer++)
        if (transfer.to == EVERYONE || transfer.to == peer)
            post(transfer.group, transfer.channel, peer, transfer.source + (transfer.scatter ? peer * size : 0), size);

    Transfer *waiting = malloc(sizeof(Transfer));
    if (!waiting) die("out of host memory");
    *waiting = transfer;
    *(first_waiting ? &last_waiting->next : &first_waiting) = waiting;
    last_waiting = waiting;
    ncclGroupStart();
    return ncclGroupEnd();
}

static int only_at(int root, const Communicator *group) { return group->rank == root ? EVERYONE : NOBODY; }

#define COLLECTIVE(...) start((Transfer){group, COLLECTIVES, source, target, count, type, __VA_ARGS__})

API int ncclAllReduce(const void *source, void *target, size_t count, int type, int how, Communicator *group) {
    return COLLECTIVE(.to = EVERYONE, .from = EVERYONE, .reduction = how);
}

API int ncclReduce(const void *source, void *target, size_t count, int type, int how, int root, Communicator *group) {
    return COLLECTIVE(.to = root, .from = only_at(root, group), .reduction = how);
}

API int ncclReduceScatter(const void *source, void *target, size_t count, int type, int how, Communicator *group) {
    return COLLECTIVE(.to = EVERYONE, .from = EVERYONE, .scatter = true, .reduction = how);
}

API int ncclAllGather(const void *source, void *target, size_t count, int type, Communicator *group) {
    return COLLECTIVE(.to = EVERYONE, .from = EVERYONE, .reduction = NO_REDUCTION);
}

API int ncclAlltoAll(const void *source, void *target, size_t count, int type, Communicator *group) {
    return COLLECTIVE(.to = EVERYONE, .from = EVERYONE, .scatter = true, .reduction = NO_REDUCTION);
}

API int ncclGather(const void *source, void *target, size_t count, int type, int root, Communicator *group) {
    return COLLECTIVE(.to = root, .from = only_at(root, group), .reduction = NO_REDUCTION);
}

API int ncclScatter(const void *source, void *target, size_t count, int type, int root, Communicator *group) {
    return COLLECTIVE(.to = only_at(root, group), .from = root, .scatter = true);
}

API int ncclBroadcast(const void *source, void *target, size_t count, int type, int root, Communicator *group) {
    return COLLECTIVE(.to = only_at(root, group), .from = root);
}

API int ncclBcast(void *data, size_t count, int type, int root, Communicator *group) {
    return ncclBroadcast(data, data, count, type, root, group);
}

API int ncclSend(const void *source, size_t count, int type, int peer, Communicator *group) {
    return start((Transfer){group, POINT_TO_POINT, source, NULL, count, type, .to = peer, .from = NOBODY});
}

API int ncclRecv(void *target, size_t count, int type, int peer, Communicator *group) {
    return start((Transfer){group, POINT_TO_POINT, NULL, target, count, type, .to = NOBODY, .from = peer});
}

/* Recent NCCL has a second form of each collective, whose one further argument only tunes it. */
#define WITH_CONFIG(name) API __typeof__(name) name##Config __attribute__((alias(#name)))
WITH_CONFIG(ncclAllReduce);
WITH_CONFIG(ncclReduce);
WITH_CONFIG(ncclReduceScatter);
WITH_CONFIG(ncclAllGather);
WITH_CONFIG(ncclAlltoAll);
WITH_CONFIG(ncclGather);
WITH_CONFIG(ncclScatter);
WITH_CONFIG(ncclBroadcast);
