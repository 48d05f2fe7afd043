/* A consumer's hold against its owner's free (src/ipc/table_layout.hpp).
 *
 * Each process makes its accesses in any order that their memory orders allow, as a weakly
 * ordered processor may. BUG weakens one of those orders. hold_moves.pml adds forks and growth. */

#define HOLD_BEFORE_CHECK (BUG != 1)    /* both sequentially consistent */
#define REVOKE_BEFORE_SCAN (BUG != 2)   /* likewise */
#define USE_BEFORE_LETTING_GO (BUG != 3) /* a release store */

bool live = true, held, reused;

active proctype consumer() {
    bool marked, checked, saw_live, used, let_go;
    do
    :: d_step { !marked -> held = true; marked = true }
    :: d_step { !checked && (marked || !HOLD_BEFORE_CHECK) -> saw_live = live; checked = true }
    :: d_step { checked && !used -> assert(!(saw_live && reused)); used = true }
    :: d_step { marked && checked && !let_go && (used || !USE_BEFORE_LETTING_GO) ->
                held = false; let_go = true }
    :: used && let_go -> break
    od
}

/* It scans again and again, as a deferred free does. */
active proctype owner() {
    bool revoked, saw_no_hold;
    do
    :: d_step { !revoked -> live = false; revoked = true }
    :: d_step { !saw_no_hold && (revoked || !REVOKE_BEFORE_SCAN) -> saw_no_hold = !held }
    :: revoked && saw_no_hold -> reused = true; break
    od
}
