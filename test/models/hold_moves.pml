/* A hold that moves to another record after a fork, and a table of generations that moves as it
 * grows, against the owner's free (src/ipc/table_layout.hpp). holds.pml has the memory orders.
 *
 * BUG leaves out one step of the protocol. */

#define COUNTS_MOVES (BUG != 1)
#define COUNTS_BEFORE_LEAVING (BUG != 2)
#define CLEARS_OLD_GENERATIONS (BUG != 3)

bool live[2];
byte present_array;
/* A record's bit is set, and the record is claimed. */
bool held[2];
byte hold_moves;
bool reused;

proctype consumer() {
    byte array = present_array;
    held[1] = true;
    if
    :: live[array] ->
        held[0] = true;
        if
        :: COUNTS_MOVES && COUNTS_BEFORE_LEAVING -> hold_moves++
        :: else
        fi;
        held[1] = false;
        if
        :: COUNTS_MOVES && !COUNTS_BEFORE_LEAVING -> hold_moves++
        :: else
        fi;
        assert(!reused);
        held[0] = false
    :: else -> held[1] = false
    fi
}

active proctype owner() {
    byte moves;
    bool found;
    live[0] = true;
    run consumer();

    live[1] = live[0];
    present_array = 1;
    live[0] = !CLEARS_OLD_GENERATIONS;

    live[1] = false;
    do
    :: moves = hold_moves;
       found = held[0];
       found = found || held[1];
       if
       :: !found && moves == hold_moves -> reused = true; break
       :: else
       fi
    od
}
