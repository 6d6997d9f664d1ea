// The system calls that can change a file, and the seccomp filter that holds each until it is
// recorded.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum effect {
    EFFECT_OPENS,     // `flags` are those of open
    EFFECT_OPENS_HOW, // `flags` points to them
    EFFECT_WRITES,
    EFFECT_CREATES,
    EFFECT_CREATES_LINK,
    EFFECT_REMOVES,
    EFFECT_SETS_STATUS, // any `flags` are AT_ flags
    EFFECT_SETS_LINK_STATUS,
    EFFECT_LINKS,
    EFFECT_MOVES, // any `flags` are those of renameat2
    EFFECT_ALLOCATES,
};

// Each member is the number of an argument, from 1, or 0 for none.
struct trap_operand {
    unsigned char folder, path;
};

struct trap {
    int number;
    enum effect effect;
    struct trap_operand first, second;
    unsigned char flags;
};

// A call that is being held.
struct trapped {
    uint64_t id;
    int thread;
    const struct trap *trap; // NULL for a program of another architecture
    uint64_t arguments[7];   // from 1
};

// Filters this process and all that it starts, which sets no-new-privileges. Gives the listener, or
// -1. It uses only its stack, and so may follow a vfork.
enum trap_set { TRAPS_NONE, TRAPS_OF_ALLOCATION, TRAPS_OF_WRITES };
int traps_install(enum trap_set set);

// The rest take the listener. The first returns false if the call has gone meanwhile.
bool traps_receive(int listener, struct trapped *call);
// Answers an open with a file that refuses every write. Returns false if the kernel cannot.
bool traps_answer_with_dud(int listener, const struct trapped *call, bool closes_on_exec);
// Lets the call go ahead, or with an errno makes it fail.
void traps_answer(int listener, const struct trapped *call, int error);
