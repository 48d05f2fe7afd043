/* A thread's fast path against a reclaimer that drains its cache (src/heap/thread_cache.hpp).
 *
 * The fast path has no fence, so its store to the flag may become visible long after its later
 * accesses. Only the reclaimer's process-wide barrier forces it out. BUG weakens the protocol. */

#define BARRIER (BUG != 1)
#define USE_BEFORE_LOWERING (BUG != 2) /* a release store */
#define WAITS_FOR_FLAG (BUG != 3)

bool open = true, flag, raise_pending, drained;

active proctype thread() {
    byte round;
    bool saw_open, used, lowered;
    for (round : 1 .. 2) {
        d_step { raise_pending = true; used = false; lowered = false }
        saw_open = open;
        do
        :: d_step { !used -> assert(!(saw_open && drained)); used = true }
        /* Stores to one location keep their order. */
        :: d_step { !lowered && !raise_pending && (used || !USE_BEFORE_LOWERING) ->
                    flag = false; lowered = true }
        :: used && lowered -> break
        od
    }
}

active proctype store_buffer() {
end:
    do
    :: d_step { raise_pending -> flag = true; raise_pending = false }
    od
}

active proctype reclaimer() {
    open = false;
    !raise_pending || !BARRIER;
    !flag || !WAITS_FOR_FLAG;
    drained = true
}
