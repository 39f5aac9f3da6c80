/* Which cards there are, which of them a process sees, and which one a thread is using. */
#include "vgpu.h"
#include <ctype.h>

static __thread int selected_device, last_error;

typedef struct {
    int cards, devices, card_of[MAX_CARDS];
} View;

/* Scripts pin cards that their author had, such as CUDA_VISIBLE_DEVICES=3, so the machine grows until the first
 * `settings()->cards` entries exist. As in the driver, the first entry that names no card ends the list. */
static View read_view(void) {
    View view = {.cards = settings()->cards};
    const char *entry = getenv("CUDA_VISIBLE_DEVICES");
    if (!entry) {
        for (; view.devices < view.cards; view.devices++) view.card_of[view.devices] = view.devices;
        return view;
    }
    while (entry && view.devices < MAX_CARDS) {
        entry += strspn(entry, " ");
        long card = -1;
        if (isdigit((unsigned char)*entry)) card = strtol(entry, NULL, 10);
        if (!strncmp(entry, "GPU-", 4) || !strncmp(entry, "MIG-", 4)) {
            bool ours = strlen(entry) > 12 && !strncmp(entry + 6, "766972", 6); /* see card_uuid */
            card = ours ? strtol((char[]){entry[4], entry[5], 0}, NULL, 16) : view.devices;
        }
        if (card < 0 || card >= MAX_CARDS) break;
        if (card >= view.cards && view.devices >= settings()->cards) break;
        if (card >= view.cards) view.cards = card + 1;
        view.card_of[view.devices++] = card;
        entry = strchr(entry, ',');
        if (entry) entry++;
    }
    return view;
}

static View fixed_view;

static void fix_view(void) { fixed_view = read_view(); }

/* CUDA reads the variable once, at its first call. NVML may be asked before a script has set it. */
static const View *view(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fix_view);
    return &fixed_view;
}

int card_count(void) { return read_view().cards; }
int device_count(void) { return view()->devices; }
int card_of(int device) { return device >= 0 && device < view()->devices ? view()->card_of[device] : -1; }
int current_device(void) { return selected_device; }
int fail(int error) { return last_error = error; }

int current_card(void) {
    int card = view()->card_of[selected_device];
    open_context(card);
    return card;
}

void card_uuid(int card, unsigned char uuid[16]) {
    memcpy(uuid, "\0virtual-gpu\0\0\0", 16);
    uuid[0] = card;
}

API int cudaGetDeviceCount(int *count) { return (*count = device_count()) ? SUCCESS : fail(NO_DEVICE); }

API int cudaGetDevice(int *device) {
    *device = selected_device;
    return device_count() ? SUCCESS : fail(NO_DEVICE);
}

API int cudaSetDevice(int device) {
    if (card_of(device) < 0) return fail(INVALID_DEVICE);
    selected_device = device;
    current_card();
    return SUCCESS;
}

API int cudaPeekAtLastError(void) { return last_error; }

API int cudaGetLastError(void) {
    int error = last_error;
    last_error = SUCCESS;
    return error;
}

API int cudaDeviceCanAccessPeer(int *can, int device, int peer) {
    *can = device != peer;
    return SUCCESS;
}
