/* A key-value cache that outlives its process, in a file or on a DAX device.
 *
 *   kv_cache format|open PATH [DEVICE_SIZE]
 *
 * `format` gives up all that PATH holds. Both then read the lines `put KEY VALUE`, `get KEY` and
 * `list` from standard input. A put that has answered `ok` survives any crash. */
#include "../providers/common.h"

#include <umf/ext/persistence.h>
#include <umf/ext/size.h>
#include <umf/providers/provider_devdax_memory.h>
#include <umf/providers/provider_file_memory.h>

#include <string.h>

#define MAGIC UINT64_C(0x31766b2d666d75)
enum { SLOTS = 4096, SIZE_BITS = 20, LONGEST_LINE = 1 << SIZE_BITS };

/* A record is its key and its value, each terminated. A slot holds a record's offset and size in
 * one word, so that one store replaces it; 0 is an empty slot. */
typedef struct {
    uint64_t magic;
    volatile uint64_t slots[SLOTS];
} root_t;

static umf_memory_pool_handle_t pool;
static root_t* root;

static void stop(const char* reason) {
    fprintf(stderr, "kv_cache: %s\n", reason);
    exit(1);
}

static umf_memory_provider_handle_t open_provider(const char* path, const char* device_size) {
    umf_memory_provider_handle_t provider;
    if (device_size) {
        size_t size;
        umf_devdax_memory_provider_params_handle_t params;
        check(umfxParseSize(device_size, &size));
        check(umfDevDaxMemoryProviderParamsCreate(path, size, &params));
        check(umfMemoryProviderCreate(umfDevDaxMemoryProviderOps(), params, &provider));
        check(umfDevDaxMemoryProviderParamsDestroy(params));
    } else {
        umf_file_memory_provider_params_handle_t params;
        check(umfFileMemoryProviderParamsCreate(path, &params));
        check(umfFileMemoryProviderParamsSetVisibility(params, UMF_MEM_MAP_SHARED));
        check(umfMemoryProviderCreate(umfFileMemoryProviderOps(), params, &provider));
        check(umfFileMemoryProviderParamsDestroy(params));
    }
    return provider;
}

static void recover(int format) {
    void* block;
    check(umfxPoolClaim(pool, 0, sizeof(root_t), &block));
    root = block;
    if (format) {
        memset(root, 0, sizeof *root);
        check(umfxPoolPersist(pool, root, sizeof *root));
        root->magic = MAGIC;
        check(umfxPoolPersist(pool, root, sizeof root->magic));
    } else if (root->magic != MAGIC) {
        stop("this is no cache; format it first");
    }
    for (size_t index = 0; index < SLOTS; ++index) {
        const uint64_t slot = root->slots[index];
        if (slot != 0) {
            check(umfxPoolClaim(pool, slot >> SIZE_BITS, slot % LONGEST_LINE, &block));
        }
    }
    /* Whatever a crash left half done is in no slot, and goes now. */
    check(umfxPoolReleaseUnclaimed(pool));
}

static char* record_in(size_t index) {
    void* record = NULL;
    if (root->slots[index] != 0) {
        check(umfxPoolAddressOf(pool, root->slots[index] >> SIZE_BITS, &record));
    }
    return record;
}

/* The key's slot, or an empty one. In a full cache, that of a record to give up. */
static size_t slot_for(const char* key) {
    size_t hash = 0;
    for (const char* letter = key; *letter; ++letter) {
        hash = hash * 1000003 + (unsigned char)*letter;
    }
    for (size_t step = 0; step < SLOTS; ++step) {
        const char* record = record_in((hash + step) % SLOTS);
        if (!record || strcmp(record, key) == 0) {
            return (hash + step) % SLOTS;
        }
    }
    return hash % SLOTS;
}

static void put(const char* key, const char* value) {
    const size_t index = slot_for(key), key_size = strlen(key) + 1;
    const size_t size = key_size + strlen(value) + 1;
    char* old = record_in(index);
    char* record = umfPoolMalloc(pool, size);
    check(record ? UMF_RESULT_SUCCESS : UMF_RESULT_ERROR_OUT_OF_HOST_MEMORY);
    memcpy(record, key, key_size);
    memcpy(record + key_size, value, size - key_size);

    /* The record must be durable before the slot names it, and the slot before the old one goes. */
    uint64_t offset;
    check(umfxPoolPersist(pool, record, size));
    check(umfxPoolOffsetOf(pool, record, &offset));
    root->slots[index] = offset << SIZE_BITS | size;
    check(umfxPoolPersist(pool, (const void*)&root->slots[index], sizeof(uint64_t)));
    check(umfPoolFree(pool, old));
}

static void print(const char* record) {
    if (record) {
        printf("%s %s\n", record, record + strlen(record) + 1);
    }
}

static void obey(char* line) {
    const char* command = strtok(line, " \n");
    const char* key = strtok(NULL, " \n");
    const char* value = strtok(NULL, "\n");
    if (value && strcmp(command, "put") == 0) {
        put(key, value);
    } else if (key && strcmp(command, "get") == 0) {
        const char* record = record_in(slot_for(key));
        print(record && strcmp(record, key) == 0 ? record : NULL);
    } else if (command && strcmp(command, "list") == 0) {
        for (size_t index = 0; index < SLOTS; ++index) {
            print(record_in(index));
        }
    } else {
        stop("the commands are: put KEY VALUE, get KEY, list");
    }
    puts("ok");
    fflush(stdout);
}

int main(int argc, char** argv) {
    static char line[LONGEST_LINE];
    if (argc < 3 || (strcmp(argv[1], "format") != 0 && strcmp(argv[1], "open") != 0)) {
        stop("usage: kv_cache format|open PATH [DEVICE_SIZE]");
    }
    pool = create_heap(open_provider(argv[2], argv[3]));
    recover(strcmp(argv[1], "format") == 0);
    /* A last line with no end may be only a part of what was sent. */
    while (fgets(line, sizeof line, stdin) && strchr(line, '\n')) {
        obey(line);
    }
    check(umfPoolDestroy(pool));
    return 0;
}
