/* What each process of a run holds on each card, in a file that they all map.
 *
 * A process keeps a lock on one byte of the file for its account. The kernel drops the lock however the process
 * ends, and its memory goes back to the card.
 */
#include "vgpu.h"
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>

#define MAX_ACCOUNTS 256
#define WHOLE_LEDGER MAX_ACCOUNTS /* the byte whose lock guards changes */

typedef struct {
    pid_t pid;
    bool context[MAX_CARDS];
    size_t fixed[MAX_CARDS];   /* context included */
    size_t managed[MAX_CARDS]; /* gives way to fixed memory by paging, and NVML charges it to no process */
} Account;

static struct {
    uint64_t process_peak; /* the harness reads this */
    Account accounts[MAX_ACCOUNTS];
} *ledger;

static int file;
static Account *own;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static struct flock byte_lock(int type, int byte) {
    return (struct flock){.l_type = type, .l_start = byte, .l_len = 1};
}

static void forget_parent(void) {
    own = NULL;
    pthread_mutex_init(&mutex, NULL);
}

static void map_ledger(void) {
    char path[4096];
    snprintf(path, sizeof path, "%s/ledger", settings()->folder);
    file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (file < 0 || ftruncate(file, sizeof *ledger)) die(path);
    ledger = mmap(NULL, sizeof *ledger, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (ledger == MAP_FAILED) die(path);
    pthread_atfork(NULL, NULL, forget_parent);
}

/* Takes the ledger, and closes the accounts of processes that have ended. */
static void enter(void) {
    pthread_mutex_lock(&mutex);
    if (!ledger) map_ledger();
    struct flock lock = byte_lock(F_WRLCK, WHOLE_LEDGER);
    while (fcntl(file, F_SETLKW, &lock))
        if (errno != EINTR) die("cannot lock the ledger");
    for (int i = 0; i < MAX_ACCOUNTS; i++) {
        Account *account = &ledger->accounts[i];
        if (!account->pid || account == own) continue;
        lock = byte_lock(F_WRLCK, i);
        if (!fcntl(file, F_GETLK, &lock) && lock.l_type == F_UNLCK) *account = (Account){0};
    }
}

static void leave(void) {
    struct flock lock = byte_lock(F_UNLCK, WHOLE_LEDGER);
    fcntl(file, F_SETLK, &lock);
    pthread_mutex_unlock(&mutex);
}

static Account *own_account(void) {
    for (int i = 0; !own && i < MAX_ACCOUNTS; i++) {
        struct flock lock = byte_lock(F_WRLCK, i);
        if (ledger->accounts[i].pid || fcntl(file, F_SETLK, &lock)) continue;
        own = &ledger->accounts[i];
        own->pid = getpid();
    }
    if (!own) die("too many processes use the cards");
    return own;
}

static size_t room_on(int card) {
    size_t used = 0;
    for (int i = 0; i < MAX_ACCOUNTS; i++) used += ledger->accounts[i].fixed[card];
    return used < settings()->capacity ? settings()->capacity - used : 0;
}

static void record_peak(int card) {
    if (own->fixed[card] > ledger->process_peak) ledger->process_peak = own->fixed[card];
}

bool has_context(int card) { return own && own->context[card]; }

void open_context(int card) {
    if (has_context(card)) return;
    enter();
    if (!own_account()->context[card]) own->fixed[card] += settings()->context;
    own->context[card] = true;
    record_peak(card);
    leave();
}

bool charge(int card, size_t bytes) {
    enter();
    bool fits = bytes <= room_on(card);
    if (fits) {
        own_account()->fixed[card] += bytes;
        record_peak(card);
    }
    leave();
    return fits;
}

void refund(int card, size_t bytes) {
    enter();
    if (own && own->fixed[card] >= bytes) own->fixed[card] -= bytes; /* a forked child frees what it never paid for */
    leave();
}

void charge_managed(int card, int64_t bytes) {
    enter();
    if ((int64_t)own_account()->managed[card] + bytes >= 0) own->managed[card] += bytes;
    leave();
}

int card_holders(int card, Holder *holders, int room) {
    int count = 0;
    enter();
    for (int i = 0; i < MAX_ACCOUNTS; i++) {
        const Account *account = &ledger->accounts[i];
        if (!account->context[card]) continue;
        if (count < room) holders[count] = (Holder){account->pid, account->fixed[card]};
        count++;
    }
    leave();
    return count;
}

size_t card_used(int card) {
    size_t used = 0;
    enter();
    for (int i = 0; i < MAX_ACCOUNTS; i++) used += ledger->accounts[i].fixed[card] + ledger->accounts[i].managed[card];
    leave();
    return used < settings()->capacity ? used : settings()->capacity;
}
