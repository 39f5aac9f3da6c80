/* An NVML whose cards the tests fill in. A handle is a pointer to a card. */
#include <stdint.h>
#include <string.h>

enum { OK, NOT_SUPPORTED = 3, NOT_FOUND = 6, INSUFFICIENT_SIZE = 7, GPU_IS_LOST = 15 };

typedef struct {
    char uuid[48], name[48];
    int64_t total, used; /* no total: memory is shared with the host */
    int64_t parent;      /* for a MIG instance: its board's number, from 1 */
    int64_t lost, count, pids[4], bytes[4];
} Card;

typedef struct {
    unsigned pid;
    uint64_t bytes;
    unsigned instances[2];
} Process;

Card cards[8];
int start_error;

static Card *find(int parent, unsigned index) {
    for (Card *card = cards; card->uuid[0]; card++)
        if (card->parent == parent && !index--) return card;
    return 0;
}

int nvmlInitWithFlags(void) { return start_error; }
int nvmlSystemGetCudaDriverVersion(int *version) { return *version = 12040, OK; }
int nvmlSystemGetDriverVersion(char *text) { return strcpy(text, "550.54"), OK; }
int nvmlDeviceGetUUID(Card *card, char *text) { return strcpy(text, card->uuid), OK; }
int nvmlDeviceGetName(Card *card, char *text) { return strcpy(text, card->name), OK; }
int nvmlDeviceGetMaxMigDeviceCount(Card *card, unsigned *count) { return *count = 7, OK; }

int nvmlDeviceGetCount_v2(unsigned *count) {
    for (*count = 0; find(0, *count);) ++*count;
    return OK;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, Card **card) {
    return (*card = find(0, index))->lost ? GPU_IS_LOST : OK;
}

int nvmlDeviceGetHandleByUUID(const char *uuid, Card **card) {
    for (*card = cards; strcmp((*card)->uuid, uuid);) ++*card;
    return OK;
}

int nvmlDeviceGetCudaComputeCapability(Card *card, int *major, int *minor) {
    *major = 8, *minor = 6;
    return card->parent ? NOT_SUPPORTED : OK;
}

int nvmlDeviceGetMigMode(Card *card, unsigned *now, unsigned *next) {
    *now = *next = 1;
    return find(card - cards + 1, 0) ? OK : NOT_SUPPORTED;
}

int nvmlDeviceGetMigDeviceHandleByIndex(Card *card, unsigned index, Card **instance) {
    return (*instance = find(card - cards + 1, index)) ? OK : NOT_FOUND;
}

int nvmlDeviceGetMemoryInfo(Card *card, uint64_t *memory) {
    memory[0] = card->total, memory[1] = card->total - card->used, memory[2] = card->used;
    return card->total ? OK : NOT_SUPPORTED;
}

int nvmlDeviceGetComputeRunningProcesses_v3(Card *card, unsigned *count, Process *processes) {
    if (!card->total) return NOT_SUPPORTED;
    unsigned room = *count;
    if ((*count = card->count) > room) return INSUFFICIENT_SIZE;
    for (int i = 0; i < card->count; i++) processes[i] = (Process){card->pids[i], card->bytes[i]};
    return OK;
}
