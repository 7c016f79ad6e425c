/* Reading a region tree from the ledger file, as the report's region_reader.c does. Two writers
 * change a tree of one node, whose two slots both hold its version. A node is reused once no
 * writer that could reach it is in its read section; nobody waits for the reader.
 *
 * The reader must accept only a whole version. And wherever the writers are killed, the root in the
 * file must lead to one.
 *
 * Removed steps that must be caught:
 *   WITHOUT_SELF_FIRST       a writer changes self after the slots
 *   WITHOUT_SELF_LAST        the reader checks self before it copies the slots
 *   WITHOUT_SECTION_HELD     a writer leaves its read section before it mirrors the root
 *   WITHOUT_MIRROR_RECHECK   it mirrors the root once, and does not look again */
#define NODES   5
#define NODE(ref) ((ref) % 8)

byte root, file_root;             /* generation * 8 + node */
byte self[NODES], low[NODES], high[NODES];
byte held_by[NODES];              /* writers, as bits, whose sections began before it was retired */
bool is_taken[NODES];
byte in_section, finished;

#define IS_WHOLE(ref) (self[NODE(ref)] == (ref) && low[NODE(ref)] == high[NODE(ref)])

inline leave() {
    atomic {
        in_section = in_section & ~me;
        for (node : 0 .. NODES - 1) { held_by[node] = held_by[node] & ~me }
    }
}

proctype writer(byte me; byte changes) {
    byte old, node, ref, copied, done;
    for (done : 1 .. changes) {
        in_section = in_section | me;
        old = root;
        d_step {
            node = 0;
            do
            :: is_taken[node] || held_by[node] != 0 -> node++
            :: else -> break
            od;
            is_taken[node] = true
        }
        do
        :: ref = self[node] / 8 * 8 + 8 + node;
#ifndef WITHOUT_SELF_FIRST
           self[node] = ref;
#endif
           low[node] = low[NODE(old)] + 1;
           high[node] = low[node];
           self[node] = ref;
           atomic {
               if
               :: root == old ->
                   root = ref; is_taken[NODE(old)] = false; held_by[NODE(old)] = in_section; break
               :: else -> old = root
               fi
           }
        od;
#ifdef WITHOUT_SECTION_HELD
        leave();
#endif
        do
        :: copied = root;
           file_root = copied;
           if
#ifndef WITHOUT_MIRROR_RECHECK
           :: root != copied
#endif
           :: else -> break
           fi
        od;
        atomic { leave(); old = 0; ref = 0; copied = 0 }
    }
    finished++
}

proctype reader() {
    byte ref, version, seen_self, seen_low, seen_high;
    d_step { ref = file_root; version = low[NODE(ref)] }
#ifdef WITHOUT_SELF_LAST
    seen_self = self[NODE(ref)];
#endif
    seen_high = high[NODE(ref)];
    seen_low = low[NODE(ref)];
#ifndef WITHOUT_SELF_LAST
    seen_self = self[NODE(ref)];
#endif
    assert(seen_self != ref || (seen_low == version && seen_high == version))
}

proctype killer() {
    assert(IS_WHOLE(file_root) && (finished < 2 || file_root == root))
}

init {
    atomic { is_taken[0] = true; run writer(1, 2); run writer(2, 1); run reader(); run killer() }
}
