/* A program with its own malloc and free, of one of three kinds. It prints how many blocks reached
 * a free that can't take them, and whether its malloc's blocks are in a pool. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int strangers;

static int in_pool(const void* block) {
    int (*pool_by_pointer)(const void*, void**) = NULL;
    *(void**)&pool_by_pointer = dlsym(RTLD_DEFAULT, "umfPoolByPtr");
    void* pool = NULL;
    return pool_by_pointer != NULL && pool_by_pointer(block, &pool) == 0;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,bugprone-reserved-identifier) */
#pragma GCC visibility push(default)
#if defined(WRAPPING)
/* It goes straight to glibc, whose free aborts on another allocator's block. */
void* __libc_malloc(size_t size);
void __libc_free(void* block);

void* malloc(size_t size) {
    return __libc_malloc(size);
}

void free(void* block) {
    __libc_free(block);
}
#elif defined(FORWARDING)
void* malloc(size_t size) {
    static void* (*next)(size_t);
    if (next == NULL) {
        *(void**)&next = dlsym(RTLD_NEXT, "malloc");
    }
    return next(size);
}

void free(void* block) {
    static void (*next)(void*);
    if (next == NULL) {
        *(void**)&next = dlsym(RTLD_NEXT, "free");
    }
    next(block);
}
#else
enum { SLOTS = 256, SLOT_SIZE = 8192 };
static _Alignas(64) char slots[SLOTS][SLOT_SIZE];
static size_t slots_used;

void* malloc(size_t size) {
    return size <= SLOT_SIZE && slots_used < SLOTS ? slots[slots_used++] : NULL;
}

void* calloc(size_t count, size_t size) {
    return malloc(count * size);
}

void* realloc(void* block, size_t size) {
    return block != NULL && size <= SLOT_SIZE ? block : malloc(size);
}

void free(void* block) {
    strangers += block != NULL && (size_t)block - (size_t)slots >= sizeof slots;
}
#endif
#pragma GCC visibility pop
/* NOLINTEND(readability-inconsistent-declaration-parameter-name,bugprone-reserved-identifier) */

int main(void) {
    static char text[5000];
    memset(text, 'x', sizeof text - 1);
    free(strdup(text));
    free(strndup(text, 4000));
    free(reallocarray(NULL, 50, 100));
    free(calloc(50, 100));
    free(realloc(NULL, 5000));
#if defined(WRAPPING) || defined(FORWARDING)
    free(aligned_alloc(64, 4096));
#endif
    void* block = malloc(5000);
    printf("%d %d\n", strangers, in_pool(block));
    free(block);
    return 0;
}
