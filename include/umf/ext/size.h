/** @file
 *  Sizes as people write them. */
#ifndef UMFX_SIZE_H
#define UMFX_SIZE_H

#include <umf/base.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Reads a size as the library's own settings do: `4096`, `0x1000`, `64MiB`, `16 MB` or `1.5G`.
 *  `K`, `Ki` and `KiB` are 1,024 and `KB` is 1,000, and so on through M, G, T, P and E. Letter
 * case, and blanks and quotes around the text, don't matter. A fraction needs one of these units,
 * and is rounded down to whole bytes. Thread-safe; needs no initialisation.
 *  @param text terminated; it is read whole or not at all
 *  @param size receives the bytes, and is unchanged on failure
 *  @return success, or INVALID_ARGUMENT, with the reason in umfxLastErrorText() */
umf_result_t umfxParseSize(const char* text, size_t* size);

#ifdef __cplusplus
}
#endif

#endif
