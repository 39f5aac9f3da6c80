/* An NVML whose cards and driver are filled in from Python. A handle is a pointer to a card. */
#include <stdint.h>
#include <string.h>

enum { OK, NOT_SUPPORTED = 3, NOT_FOUND = 6, INSUFFICIENT_SIZE = 7, FUNCTION_NOT_FOUND = 13, GPU_IS_LOST = 15 };

typedef struct {
    char uuid[48], name[48];
    int64_t total, reserved, used; /* no total: memory is shared with the host */
    int64_t parent;                /* for a MIG instance: its board's number, from 1 */
    int64_t lost, count, pids[4], bytes[4];
} Card;

typedef struct {
    unsigned pid;
    uint64_t bytes;
    unsigned instances[2];
} Process;

Card cards[8];
int start_error, cuda, capability;
char driver[16];

static Card *find(int parent, unsigned index) {
    for (Card *card = cards; card->uuid[0]; card++)
        if (card->parent == parent && !index--) return card;
    return 0;
}

int nvmlInitWithFlags(void) { return start_error; }
int nvmlSystemGetCudaDriverVersion(int *version) { return *version = cuda, OK; }
int nvmlSystemGetDriverVersion(char *text) { return strcpy(text, driver), OK; }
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
    *major = capability / 10, *minor = capability % 10;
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

int nvmlDeviceGetMemoryInfo_v2(Card *card, uint64_t *memory) {
    if (strcmp(driver, "510") < 0) return FUNCTION_NOT_FOUND;
    memory[1] = card->total, memory[2] = card->reserved, memory[4] = card->used;
    memory[3] = card->total - card->reserved - card->used;
    return card->total ? OK : NOT_SUPPORTED;
}

static int list(Card *card, unsigned *count, char *processes, int entry_size) {
    if (!card->total) return NOT_SUPPORTED;
    unsigned room = *count;
    if ((*count = card->count) > room) return INSUFFICIENT_SIZE;
    for (int i = 0; i < card->count; i++)
        *(Process *)(processes + i * entry_size) = (Process){card->pids[i], card->bytes[i]};
    return OK;
}

int nvmlDeviceGetComputeRunningProcesses_v2(Card *card, unsigned *count, char *processes) {
    return list(card, count, processes, sizeof(Process));
}

/* Drivers before 510 lack it, and in the first of the 535 series each entry has one more field. */
int nvmlDeviceGetComputeRunningProcesses_v3(Card *card, unsigned *count, char *processes) {
    if (strcmp(driver, "510") < 0) return FUNCTION_NOT_FOUND;
    return list(card, count, processes, sizeof(Process) + (strncmp(driver, "535.54", 6) ? 0 : 8));
}
