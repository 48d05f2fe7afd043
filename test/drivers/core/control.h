// What every GPU test driver exports beside its vendor's API. Tests find these by name in the
// loaded driver, so their absence tells a real driver from a test driver. All are thread-safe.
#ifndef UMF_TEST_DRIVER_CONTROL_H
#define UMF_TEST_DRIVER_CONTROL_H

#include <stddef.h>

#ifdef _WIN32
#define TEST_DRIVER_EXPORT __declspec(dllexport)
#else
#define TEST_DRIVER_EXPORT __attribute__((visibility("default")))
#endif

#ifdef __cplusplus
extern "C" {
#endif

// Objects of one kind ("memory", "import", "event", ...) made and not yet destroyed. NULL: all.
TEST_DRIVER_EXPORT size_t testDriverLiveObjects(const char* kind);

// Calls of one entry point so far, failed ones included. NULL: of all entry points.
TEST_DRIVER_EXPORT size_t testDriverCalls(const char* name);

// Calls that a real driver forbids or leaves undefined, such as a second free.
TEST_DRIVER_EXPORT size_t testDriverMisuses(void);

// The nth call from now (1 is the next) of one entry point, or of any for NULL, does nothing and
// returns `result`. Replaces an earlier request; nth 0 only cancels it.
TEST_DRIVER_EXPORT void testDriverFail(const char* name, size_t nth, int result);

// Calls `action(data)` at the start of this thread's next call of an entry point, with no lock of
// the driver's held. It stands for what other threads do while that call takes its time.
TEST_DRIVER_EXPORT void testDriverDuringNext(const char* name, void (*action)(void*), void* data);

// The entry point that the latest request made fail, or NULL if its turn has not come.
TEST_DRIVER_EXPORT const char* testDriverFailedCall(void);

#ifdef __cplusplus
}
#endif

#endif
