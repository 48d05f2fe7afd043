/** @file
 *  Results and failures as text. */
#ifndef UMFX_ERROR_H
#define UMFX_ERROR_H

#include <umf/base.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Describes a result code. Thread-safe.
 *  @param result any value, known or not
 *  @return static text, never NULL */
const char* umfxResultString(umf_result_t result);

/** Tells why the calling thread's latest failed call failed, and the remedy where there is one.
 *  Like `errno`, it is meaningful only straight after a failure.
 *  @return text that the thread's next failure overwrites; empty at first, never NULL */
const char* umfxLastErrorText(void);

#ifdef __cplusplus
}
#endif

#endif
