/* A library whose constructor runs before the proxy's. It allocates, and registers fork handlers
 * that write to a block of the program's choice. */
#include <pthread.h>
#include <stdlib.h>

void* early_block;
int* early_counter;

static void count(void) {
    if (early_counter != NULL) {
        ++*early_counter;
    }
}

__attribute__((constructor)) static void start(void) {
    early_block = malloc(100);
    pthread_atfork(count, NULL, count);
}
