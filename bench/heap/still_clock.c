/* Stops the clock by which the heap lets idle memory go. Under valgrind a second holds few
 * instructions, so that upkeep would swamp a count, and differently in each run. */
#define _GNU_SOURCE
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec* now) {
    if (clock != CLOCK_MONOTONIC_COARSE) {
        return (int)syscall(SYS_clock_gettime, clock, now);
    }
    *now = (struct timespec){.tv_sec = 1};
    return 0;
}
