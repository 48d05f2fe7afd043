/* Preloaded together with a mimalloc that was built not to replace malloc, this makes it do so. */
#include <stddef.h>

void* mi_malloc(size_t size);
void* mi_calloc(size_t count, size_t size);
void* mi_realloc(void* block, size_t size);
void mi_free(void* block);

void* malloc(size_t size) {
    return mi_malloc(size);
}

void* calloc(size_t count, size_t size) {
    return mi_calloc(count, size);
}

void* realloc(void* block, size_t size) {
    return mi_realloc(block, size);
}

void free(void* block) {
    mi_free(block);
}
