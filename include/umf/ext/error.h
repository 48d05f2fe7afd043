/** @file
 *  Results and failures as text. */
#ifndef UMFX_ERROR_H
#define UMFX_ERROR_H

#include <umf/base.h>

#ifdef __cplusplus
extern "C" {
#endif

/** A result of the calls that take a timeout: the time ran out, and nothing was done. */
#define UMFX_RESULT_TIMED_OUT ((umf_result_t)0x1001)
/** A result of receiving: all senders have gone, and all that they sent has been received. */
#define UMFX_RESULT_NO_SENDERS ((umf_result_t)0x1002)
/** A result of receiving, or of opening a name: the block is not host memory, and no opener was
 *  given. Nothing is lost. */
#define UMFX_RESULT_NEEDS_OPENER ((umf_result_t)0x1003)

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
