// Lock rules that Clang checks, with -Wthread-safety. Other compilers see nothing.
#pragma once

#ifdef __clang__
#define UMF_LOCK_RULE(rule) __attribute__((rule))
#else
#define UMF_LOCK_RULE(rule)
#endif

// On a member: it is read and written only with the lock held.
#define UMF_GUARDED_BY(mutex) UMF_LOCK_RULE(guarded_by(mutex))
// On a function: its caller holds the lock, or does not.
#define UMF_REQUIRES(...) UMF_LOCK_RULE(requires_capability(__VA_ARGS__))
#define UMF_EXCLUDES(...) UMF_LOCK_RULE(locks_excluded(__VA_ARGS__))
// On a function that no other thread can overlap, or whose locks the compiler can't follow.
#define UMF_UNCHECKED_LOCKS UMF_LOCK_RULE(no_thread_safety_analysis)
