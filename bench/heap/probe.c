/* Preloaded ahead of the heap under test. When the program ends, it appends a line of JSON to the
 * file UMF_BENCH_REPORT: the time, the resident memory, and the evidence of who serves malloc. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { kBlocks = 1024, kBlockSize = 256 };

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static long status_kib(const char* field) {
    char text[8192] = {0};
    const int file = open("/proc/self/status", O_RDONLY);
    const char* line = read(file, text, sizeof text - 1) > 0 ? strstr(text, field) : NULL;
    close(file);
    return line != NULL ? strtol(line + strlen(field), NULL, 10) : 0;
}

static void work_lightly_until(double end) {
    for (size_t round = 0; now() < end; ++round) {
        void* volatile block = malloc((size_t)16 << round % 12);
        free(block);
        usleep(1000);
    }
}

/* The inode of the library that defines a function, or 0. */
static unsigned long long server_of(const char* name) {
    Dl_info symbol;
    struct stat file;
    const void* function = dlsym(RTLD_NEXT, name);
    const int found = dladdr(function, &symbol) != 0 && stat(symbol.dli_fname, &file) == 0;
    return found ? file.st_ino : 0;
}

/* A library may define malloc and pass the requests on, so glibc's own count is asked too. */
static int blocks_come_from_glibc(void) {
    struct mallinfo2 (*glibc_info)(void) = NULL;
    *(void**)&glibc_info = dlsym(dlopen("libc.so.6", RTLD_LAZY | RTLD_NOLOAD), "mallinfo2");
    void* volatile blocks[kBlocks];
    const size_t before = glibc_info().uordblks;
    for (int index = 0; index < kBlocks; ++index) {
        blocks[index] = malloc(kBlockSize);
    }
    const size_t after = glibc_info().uordblks;
    for (int index = 0; index < kBlocks; ++index) {
        free(blocks[index]);
    }
    return after > before + (size_t)kBlocks * kBlockSize / 2;
}

__attribute__((destructor)) static void report(void) {
    const double end = now();
    const char* path = secure_getenv("UMF_BENCH_REPORT");
    const char* linger = secure_getenv("UMF_BENCH_LINGER");
    if (path == NULL || linger == NULL) {
        return;
    }
    const long peak = status_kib("VmHWM:");
    work_lightly_until(end + strtod(linger, NULL));
    const long final = status_kib("VmRSS:");
    const int file = open(path, O_WRONLY | O_APPEND);
    dprintf(file,
            "{\"end\": %.6f, \"peak\": %ld, \"final\": %ld, \"from_glibc\": %d, \"malloc\": %llu, "
            "\"umfPoolMalloc\": %llu}\n",
            end, peak, final, blocks_come_from_glibc(), server_of("malloc"),
            server_of("umfPoolMalloc"));
    close(file);
}
