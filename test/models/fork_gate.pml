/* A thread with a lane of its own against one that forks (src/utils/fork.hpp).
 *
 * The thread marks its lane with no fence, so the mark may become visible long after it has read
 * the gate. The forking thread may give up waiting, and try again. BUG weakens the protocol. */

#define BARRIER (BUG != 1)
#define WORK_BEFORE_LEAVING (BUG != 2) /* a release store */
#define READS_GATE_AFTER_WAITING (BUG != 3)

bool closed, lane, mark_pending, working;

active proctype thread() {
    byte round;
    bool worked, left;
    for (round : 1 .. 2) {
        d_step { mark_pending = true; worked = false; left = false }
        if
        :: !closed
        :: else ->
            /* The slow path, whose accesses are sequentially consistent. */
            d_step { mark_pending = false; lane = true }
            do
            :: !closed -> break
            :: else ->
                lane = false;
                !closed;
                lane = true;
                if
                :: !READS_GATE_AFTER_WAITING -> break
                :: else
                fi
            od
        fi;
        working = true;
        do
        :: d_step { !worked -> working = false; worked = true }
        /* Stores to one location keep their order. */
        :: d_step { !left && !mark_pending && (worked || !WORK_BEFORE_LEAVING) ->
                    lane = false; left = true }
        :: worked && left -> break
        od
    }
}

active proctype store_buffer() {
end:
    do
    :: d_step { mark_pending -> lane = true; mark_pending = false }
    od
}

active proctype forker() {
    byte attempt;
    for (attempt : 1 .. 3) {
        closed = true;
        !mark_pending || !BARRIER;
        if
        :: !lane -> assert(!working)
        :: true
        fi;
        closed = false
    }
}
