/* `spawns NAME`: makes a named semaphore and shared memory, and starts a copy of itself that must find both. */
#include <assert.h>
#include <fcntl.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int count, char **words) {
    int flags = count == 2 ? O_CREAT | O_EXCL : 0, status;
    sem_t *semaphore = sem_open(words[1], flags, 0600, 0);
    assert(semaphore != SEM_FAILED && shm_open(words[1], O_RDWR | flags, 0600) >= 0);
    if (!flags) return sem_post(semaphore);
    if (!fork()) execl(words[0], words[0], words[1], "worker", (char *)0);
    wait(&status);
    return sem_unlink(words[1]) | shm_unlink(words[1]) | sem_trywait(semaphore) | !!status;
}
