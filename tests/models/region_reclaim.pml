/* Publication and reclamation in core/region: two writers and a reader, on a tree of one node that
 * holds the number of changes so far. Epochs move as in ck_epoch 0.7.
 *
 * Removed steps that must be caught:
 *   WITHOUT_CAS           the root is stored blindly
 *   WITHOUT_GRACE_PERIOD  a node is reused as soon as it is retired
 *   WITHOUT_READ_SECTION  the root is loaded before the epoch record is active */
#define THREADS 3
#define NODES   5
#define NONE    255

byte root, value[NODES], published;
bool is_taken[NODES];
byte epoch, seen_epoch[THREADS];
bool is_active[THREADS];

inline enter(me, node) {
#ifdef WITHOUT_READ_SECTION
    node = root;
#endif
    is_active[me] = true;
    seen_epoch[me] = epoch;
#ifndef WITHOUT_READ_SECTION
    node = root;
#endif
}

inline reuse(node) {
    d_step { value[node] = NONE; is_taken[node] = false; node = NONE }
}

/* The records are read one by one, while their owners run. */
inline poll() {
    snapshot = epoch;
    all_idle = true;
    for (i : 0 .. THREADS - 1) {
        if
        :: is_active[i] ->
            all_idle = false;
            if
            :: seen_epoch[i] != snapshot -> break
            :: else
            fi
        :: else
        fi
    }
    if
    :: i == THREADS && !all_idle -> d_step { epoch = (epoch == snapshot -> epoch + 1 : epoch) }
    :: else
    fi;
    if
    :: all_idle || (i == THREADS && snapshot > retired_in) -> reuse(retired)
    :: else
    fi;
    d_step { snapshot = 0; all_idle = false; i = 0 }
}

proctype writer(byte me; byte changes) {
    byte old, draft, retired, retired_in, snapshot, i, done, polls;
    bool all_idle;
    for (done : 1 .. changes) {
        d_step {
            draft = 0;
            do
            :: is_taken[draft] -> draft++
            :: else -> break
            od;
            is_taken[draft] = true
        }
        enter(me, old);
        do
        :: d_step { assert(value[old] != NONE); value[draft] = value[old] + 1 }
           atomic {
               if
#ifndef WITHOUT_CAS
               :: root != old -> old = root
#endif
               :: else -> root = draft; published++; assert(value[root] == published); break
               fi
           }
        od;
        is_active[me] = false;
        d_step { retired = old; retired_in = epoch; old = 0; draft = 0; polls = 0 }
#ifdef WITHOUT_GRACE_PERIOD
        reuse(retired);
#endif
        do
        :: retired != NONE && polls < 2 -> polls++; poll()
        :: else -> break
        od
    }
}

proctype reader(byte me) {
    byte node, first;
    enter(me, node);
    first = value[node];
    assert(first != NONE && value[node] == first);
    is_active[me] = false
}

init {
    atomic { is_taken[0] = true; run writer(0, 2); run writer(1, 1); run reader(2) }
}
