/* NCCL's communicators, and the messages that its collectives are made of.
 *
 * A message is a file in the run's folder, so sending never blocks and no order of calls can deadlock that would not
 * on real cards.
 */
#include "nccl.h"
#include <errno.h>
#include <time.h>

#define LONGEST_PAUSE_MICROSECONDS 5000

typedef struct {
    char name[128];
} UniqueId;

static void message_path(char path[4096], const Communicator *group, Channel channel, int from, int to, long number) {
    snprintf(path, 4096, "%s/nccl-%s-%d-%d-%d-%ld", settings()->folder, group->name, channel, from, to, number);
}

void post(Communicator *group, Channel channel, int peer, const void *data, size_t size) {
    char path[4096], partial[4200];
    message_path(path, group, channel, group->rank, peer, group->sent[channel][peer]++);
    snprintf(partial, sizeof partial, "%s.partial", path);
    FILE *file = fopen(partial, "wbe");
    if (!file || fwrite(data, 1, size, file) != size || fclose(file) || rename(partial, path)) die(path);
}

void collect(Communicator *group, Channel channel, int peer, void *data, size_t size) {
    char path[4096];
    FILE *file;
    message_path(path, group, channel, peer, group->rank, group->received[channel][peer]++);
    for (int pause = 50; !(file = fopen(path, "rbe")); pause += pause < LONGEST_PAUSE_MICROSECONDS ? pause : 0) {
        if (errno != ENOENT || access(settings()->folder, F_OK)) die(path);
        usleep(pause);
    }
    if (fread(data, 1, size, file) != size) NOTE_ONCE("nccl", "Ranks disagreed about the size of an NCCL message.");
    fclose(file);
    unlink(path);
}

API int ncclGetUniqueId(UniqueId *id) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    *id = (UniqueId){0};
    snprintf(id->name, sizeof id->name, "%d.%ld.%ld", getpid(), (long)now.tv_sec, now.tv_nsec);
    return SUCCESS;
}

API int ncclCommInitRank(Communicator **group, int size, UniqueId id, int rank) {
    if (size > MAX_RANKS) return NCCL_INVALID_ARGUMENT;
    NOTE_ONCE("nccl", "NCCL's own buffers are not charged to the virtual cards. They lie outside PyTorch's figures, "
                      "but leave a real card a few hundred MiB less room.");
    if (!(*group = calloc(1, sizeof(Communicator)))) die("out of host memory");
    memcpy((*group)->name, id.name, sizeof id.name);
    (*group)->size = size;
    (*group)->rank = rank;
    return SUCCESS;
}

API int ncclCommInitRankConfig(Communicator **group, int size, UniqueId id, int rank, void *config) {
    return ncclCommInitRank(group, size, id, rank);
}

API int ncclCommInitRankScalable(Communicator **group, int size, int rank, int count, UniqueId *ids, void *config) {
    return ncclCommInitRank(group, size, ids[0], rank);
}

API int ncclCommInitAll(Communicator **groups, int size, const int *devices) {
    UniqueId id;
    int error = ncclGetUniqueId(&id);
    for (int rank = 0; rank < size && !error; rank++) error = ncclCommInitRank(&groups[rank], size, id, rank);
    return error;
}

API int ncclCommSplit(Communicator *parent, int colour, int key, Communicator **group, void *config) {
    struct {
        int colour, key;
    } own = {colour, key}, other;
    int size = 0, rank = 0;
    for (int peer = 0; peer < parent->size; peer++) post(parent, COLLECTIVES, peer, &own, sizeof own);
    for (int peer = 0; peer < parent->size; peer++) {
        collect(parent, COLLECTIVES, peer, &other, sizeof other);
        size += other.colour == colour;
        rank += other.colour == colour && (other.key < key || (other.key == key && peer < parent->rank));
    }
    UniqueId id = {0};
    snprintf(id.name, sizeof id.name, "%.96s.%d.%d", parent->name, parent->splits++, colour);
    *group = NULL;
    return colour < 0 ? SUCCESS : ncclCommInitRank(group, size, id, rank);
}

API int ncclCommCount(Communicator *group, int *size) {
    *size = group->size;
    return SUCCESS;
}

API int ncclCommUserRank(Communicator *group, int *rank) {
    *rank = group->rank;
    return SUCCESS;
}

API int ncclCommGetAsyncError(Communicator *group, int *error) { return *error = SUCCESS; }
