// A lane of depth 1 (src/ipc/channel/layout.hpp) whose sender keeps only the latest, with one block
// for each message that is out. The receiver must get whole messages in order, with their blocks
// intact, and must not sleep while one waits.
//
// BUG 1: the sender sets the sequence before it fills the entry.
// BUG 2: the receiver keeps its copy even if the sender took the message first.
// BUG 3: the receiver does not look again after arming its bell.

#define MESSAGES 3

byte sequence, taken, entry_number, entry_block;
byte contents[MESSAGES];
bool out[MESSAGES];
bool armed, asleep, finished;

active proctype sender() {
    byte sent, block, seen;
    do
    :: sent < MESSAGES ->
        block = 0;
        do
        :: out[block] -> block++
        :: else -> break
        od;
        out[block] = true;
        contents[block] = sent + 1;
        seen = taken;
        if
        :: seen != sent ->
            atomic {
                if
                :: taken == seen -> taken++; out[entry_block] = false
                :: else
                fi
            }
        :: else
        fi;
#if BUG == 1
        sequence = sent + 1;
#endif
        entry_number = sent + 1;
        entry_block = block;
        sequence = sent + 1;
        sent++;
        if
        :: armed -> armed = false; asleep = false
        :: else
        fi
    :: else -> break
    od;
    atomic { finished = true; assert(!asleep) }
}

active proctype receiver() {
    byte position, number, block, last;
    bool won;
    do
    :: last == MESSAGES -> break
    :: else ->
        position = taken;
        if
        :: sequence == position + 1 ->
            number = entry_number;
            block = entry_block;
            atomic {
                won = taken == position;
                taken = (won -> position + 1 : taken)
            }
            if
            :: won || BUG == 2 ->
                assert(number == position + 1 && number > last && contents[block] == number);
                last = number;
                out[block] = false
            :: else
            fi
        :: else ->
            armed = true;
            position = taken;
            if
            :: BUG != 3 && (sequence == position + 1 || taken != position)
            :: else ->
                // The system compares the word as it puts the thread to sleep.
                atomic { asleep = armed; assert(!asleep || !finished) }
                !asleep
            fi
        fi
    od
}
