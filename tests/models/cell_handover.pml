/* Handing a site's spare cells from shard to shard, as cell.c does through a free list. Idle
 * shards pass from thread to thread in the same way. Each shard pops a cell or makes one, counts in
 * it with a plain load and store, and pushes it back.
 *
 * A cell must have one writer at a time, and no count and no cell may be lost.
 *
 * Removed steps that must be caught:
 *   WITHOUT_CHANGE_COUNT  the list's word is the top cell alone
 *   WITHOUT_LINK_FIRST    a push links its cell after the CAS
 *   WITHOUT_COUNT_FIRST   a shard finishes counting after it has put the cell back */
#define CELLS 5

byte top = 1, changes; /* one word */
byte below[CELLS], counts[CELLS], writers[CELLS];
byte made = 2, finished;

inline read_list() {
    atomic { seen_top = top; seen_changes = changes }
}

/* Leaves the enclosing loop if the CAS succeeds. */
inline swap_top(cell) {
    atomic {
        if
#ifdef WITHOUT_CHANGE_COUNT
        :: top == seen_top -> top = cell; break
#else
        :: top == seen_top && changes == seen_changes -> top = cell; changes++; break
#endif
        :: else
        fi
    }
}

inline push() {
    do
    :: read_list();
#ifndef WITHOUT_LINK_FIRST
       below[own] = seen_top;
#endif
       swap_top(own)
    od;
#ifdef WITHOUT_LINK_FIRST
    below[own] = seen_top
#endif
}

proctype shard(byte turns) {
    byte seen_top, seen_changes, next, own, count;
    do
    :: turns == 0 -> break
    :: else ->
        do
        :: read_list();
           if
           :: seen_top == 0 -> d_step { made++; seen_top = made }; break
           :: else -> next = below[seen_top]; swap_top(next)
           fi
        od;
        atomic { own = seen_top; writers[own]++; assert(writers[own] == 1); count = counts[own] }
#ifdef WITHOUT_COUNT_FIRST
        push();
#endif
        atomic { counts[own] = count + 1; writers[own]-- }
#ifndef WITHOUT_COUNT_FIRST
        push();
#endif
        atomic { turns--; seen_top = 0; seen_changes = 0; next = 0; own = 0; count = 0 }
    od;
    finished++
}

init {
    byte cell, cells, sum;
    atomic { below[1] = 2; run shard(2); run shard(1); run shard(1) }
    finished == 3;
    atomic {
        cell = top;
        do
        :: cell == 0 || cells > made -> break
        :: else -> cells++; sum = sum + counts[cell]; cell = below[cell]
        od;
        assert(cells == made && made <= 3 && sum == 4)
    }
}
