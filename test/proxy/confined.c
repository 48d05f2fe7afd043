/* Uses the heap under a constraint that its first argument names. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <locale.h>
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define REQUIRE(condition) require(condition, #condition "\n")
#define COUNT(array) (sizeof(array) / sizeof *(array))

static void require(int condition, const char* text) {
    if (!condition) {
        _exit(write(STDERR_FILENO, text, strlen(text)) > 0 ? 1 : 2);
    }
}

static void filter(const unsigned* calls, size_t count, unsigned for_them, unsigned for_others) {
    struct sock_filter code[64] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0)};
    unsigned short length = 1;
    for (size_t index = 0; index < count; ++index) {
        code[length++] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ, calls[index], 0, 1);
        code[length++] = (struct sock_filter)BPF_STMT(BPF_RET, for_them);
    }
    code[length++] = (struct sock_filter)BPF_STMT(BPF_RET, for_others);
    const struct sock_fprog program = {length, code};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0) {
        _exit(77);
    }
}

static void allow_only_what_glibc_calls(unsigned otherwise) {
    const unsigned calls[] = {SYS_brk,        SYS_mmap,     SYS_munmap,        SYS_mremap,
                              SYS_madvise,    SYS_mprotect, SYS_clock_gettime, SYS_write,
                              SYS_exit_group, SYS_getrandom};
    filter(calls, COUNT(calls), SECCOMP_RET_ALLOW, otherwise);
}

static void churn(void) {
    static char* blocks[64];
    for (size_t round = 0; round < 3000; ++round) {
        const size_t size = round % 500 == 0 ? (size_t)40 << 20 : 1 + round * round % 90000;
        char** block = &blocks[round * 7 % COUNT(blocks)];
        if (round % 3 == 0) {
            free(*block);
            *block = round % 2 == 0 ? calloc(size, 1) : memalign(4096, size);
            REQUIRE(*block != NULL && (round % 2 != 0 || (*block)[size - 1] == 0));
        } else {
            const int had_one = *block != NULL;
            *block = realloc(*block, size);
            REQUIRE(*block != NULL && (!had_one || **block == 'x'));
        }
        (*block)[0] = (*block)[size - 1] = 'x';
    }
    for (size_t index = 0; index < COUNT(blocks); ++index) {
        free(blocks[index]);
        blocks[index] = NULL;
    }
    malloc_trim(0);
}

static void ask_for_too_much(size_t least) {
    char* block = malloc(5000);
    for (volatile size_t size = least; size != 0; size <<= 1) {
        errno = 0;
        REQUIRE(malloc(size) == NULL && errno == ENOMEM);
        errno = 0;
        REQUIRE(calloc(size, 1) == NULL && errno == ENOMEM);
        errno = 0;
        REQUIRE(realloc(block, size) == NULL && errno == ENOMEM);
        void* aligned = NULL;
        REQUIRE(posix_memalign(&aligned, 1 << 21, size) == ENOMEM);
    }
    free(block);
}

static const size_t BEYOND_ADDRESSES = (size_t)1 << 57;

static void* churn_while_cancelled(void* finished) {
    pthread_cancel(pthread_self());
    churn();
    ask_for_too_much(BEYOND_ADDRESSES);
    *(int*)finished = 1;
    pthread_testcancel();
    return NULL;
}

static void check_that_a_child_has_its_own_heap(void) {
    volatile char* block = malloc(5000);
    *block = 'p';
    const pid_t child = fork();
    if (child == 0) {
        REQUIRE(*block == 'p');
        *block = 'c';
        churn();
        _exit(0);
    }
    int status = -1;
    REQUIRE(waitpid(child, &status, 0) == child && status == 0 && *block == 'p');
    free((void*)block);
}

static void* find(const char* name) {
    void* address = dlsym(RTLD_DEFAULT, name);
    REQUIRE(address != NULL);
    return address;
}

/* Prints whether a block is in the pool, and what its export says. */
static void describe_block(size_t size) {
    int (*pool_by_pointer)(void*, void**) = NULL;
    int (*get_handle)(void*, void**, size_t*) = NULL;
    const char* (*error_text)(void) = NULL;
    *(void**)&pool_by_pointer = find("umfPoolByPtr");
    *(void**)&get_handle = find("umfGetIPCHandle");
    *(void**)&error_text = find("umfxLastErrorText");
    void* block = malloc(size);
    void* found = NULL;
    const int pooled = pool_by_pointer(block, &found) == 0;
    printf("%d %s\n", pooled, get_handle(block, &found, &size) == 0 ? "exported" : error_text());
    free(block);
}

static void refuse(const char* name, int error) {
    static const struct {
        const char* name;
        unsigned number;
    } calls[] = {{"memfd_create", SYS_memfd_create},
                 {"ftruncate", SYS_ftruncate},
                 {"fallocate", SYS_fallocate},
                 {"fcntl", SYS_fcntl},
                 {"lseek", SYS_lseek},
                 {"sendfile", SYS_sendfile},
                 {"membarrier", SYS_membarrier},
                 {"getrandom", SYS_getrandom},
                 {"madvise", SYS_madvise}};
    for (size_t index = 0; index < COUNT(calls); ++index) {
        if (strcmp(name, calls[index].name) == 0 || strcmp(name, "all") == 0) {
            filter(&calls[index].number, 1, SECCOMP_RET_ERRNO | (unsigned)error, SECCOMP_RET_ALLOW);
        }
    }
}

int main(int count, char** words) {
    REQUIRE(count > 1);
    const char* what = words[1];
    const size_t number = strtoull(words[count - 1], NULL, 10);
    if (strcmp(what, "kill") == 0 || strcmp(what, "errors") == 0) {
        setlocale(LC_ALL, "C.UTF-8"); /* NOLINT(concurrency-mt-unsafe) */
        allow_only_what_glibc_calls(*what == 'k' ? SECCOMP_RET_KILL_PROCESS
                                                 : SECCOMP_RET_ERRNO | EPERM);
        churn();
        ask_for_too_much(BEYOND_ADDRESSES);
    } else if (strcmp(what, "cancel") == 0) {
        int finished = 0;
        pthread_t thread = 0;
        REQUIRE(pthread_create(&thread, NULL, churn_while_cancelled, &finished) == 0);
        REQUIRE(pthread_join(thread, NULL) == 0 && finished);
    } else if (strcmp(what, "absurd") == 0) {
        ask_for_too_much(number);
        churn();
    } else if (strcmp(what, "describe") == 0) {
        describe_block(number);
    } else if (strcmp(what, "refuse_and_exec") == 0) {
        refuse(words[2], (int)number);
        execl(words[0], words[0], "refuse", "nothing", "0", NULL);
        return 1;
    } else {
        refuse(words[2], (int)number);
        churn();
        check_that_a_child_has_its_own_heap();
        describe_block((size_t)60 << 20);
    }
    return 0;
}
