/* Reading sites from the ledger file, by the rules in core/ledger/layout.h. Two writers each take
 * room for a frame and for a site, as core/ledger/table.c does, fill both in, count an allocation,
 * and add to a counter that they share. The reader gets no help, and the writers may stop for good
 * at any step.
 *
 * No store may go to a page without storage. The reader must find every site whole, with its frame,
 * and every allocation that had finished before it began.
 *
 * Removed steps that must be caught:
 *   WITHOUT_BACKING_FIRST    a table's length grows before its mirror is backed
 *   WITHOUT_RAISE            the length in the file is stored, where it should only be raised
 *   WITHOUT_TICKET_LAST      a site is marked as in use before it is complete
 *   WITHOUT_REFERRERS_FIRST  the reader takes the frames before the sites
 *   WITHOUT_MIRROR_RECHECK   a shared counter is mirrored once, with no second look */
#define FRAMES 0
#define SITES  1

byte used[2], backed[2], losses;                                    /* private */
byte file_used[2], frame[2], stack[2], ticket[2], allocated[2], file_losses; /* in the file */
byte finished;

inline cover(table, end) {
    atomic { backed[table] = (backed[table] > end -> backed[table] : end) }
#ifdef WITHOUT_RAISE
    file_used[table] = end
#else
    atomic { file_used[table] = (file_used[table] > end -> file_used[table] : end) }
#endif
}

inline append(table, index) {
    do
    :: index = used[table];
#ifndef WITHOUT_BACKING_FIRST
       cover(table, index + 1);
#endif
       atomic {
           if
           :: used[table] == index -> used[table]++; assert(backed[table] >= used[table]); break
           :: else
           fi
       }
    od;
    cover(table, index + 1)
}

proctype writer() {
    byte own_frame, own_site, copied;
    append(SITES, own_site);
    append(FRAMES, own_frame);
    frame[own_frame] = 1;
#ifdef WITHOUT_TICKET_LAST
    ticket[own_site] = 1;
#endif
    stack[own_site] = own_frame + 1;
    ticket[own_site] = 1;
    allocated[own_site] = 1;
    losses++;
    do
    :: copied = losses;
       file_losses = copied;
       if
#ifndef WITHOUT_MIRROR_RECHECK
       :: losses != copied
#endif
       :: else -> break
       fi
    od;
    finished++
}

inline read_frames() {
    length = file_used[FRAMES];
    for (i : 0 .. length - 1) { seen_frame[i] = frame[i] }
}

proctype reader() {
    byte length, i, sum, least, seen_frame[2], seen_stack[2];
    least = finished;
#ifdef WITHOUT_REFERRERS_FIRST
    read_frames();
#endif
    length = file_used[SITES];
    for (i : 0 .. length - 1) {
        if
        :: ticket[i] != 0 -> seen_stack[i] = stack[i]; assert(seen_stack[i] != 0); sum = sum + allocated[i]
        :: else
        fi
    }
#ifndef WITHOUT_REFERRERS_FIRST
    read_frames();
#endif
    atomic {
        for (i : 0 .. 1) { assert(seen_stack[i] == 0 || seen_frame[seen_stack[i] - 1] != 0) }
        assert(sum >= least && (least < 2 || file_losses == 2))
    }
}

init {
    atomic { run writer(); run writer(); run reader() }
}
