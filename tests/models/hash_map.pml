/* Interning sites, as nmt_site_add() and the hash map do. Two threads insert the same
 * key, each with its own ticket, into a table that holds another key already. Meanwhile a third
 * moves the table to its successor and wipes it, and a fourth looks keys up.
 *
 * Both inserts must come to one ticket, no entry may be lost, and whoever finds a ticket must find
 * its record complete.
 *
 * Removed steps that must be caught:
 *   WITHOUT_RECORD_FIRST    the site's record is filled in after the insert
 *   WITHOUT_VALUE_CAS       a value is set by a plain store
 *   WITHOUT_SEALED_KEYS     the mover leaves empty slots open
 *   WITHOUT_SEALED_VALUES   it leaves open a slot that has a key but no value yet
 *   WITHOUT_INSERT_RECHECK  an insert trusts a table that may have been wiped
 *   WITHOUT_FIND_RECHECK    so does a lookup */
#define SLOTS   2 /* in each of two tables; all keys start at the first */
#define SEALED  9
#define OLD_KEY 3 /* and its ticket */
#define NEW_KEY 4

byte keys[2 * SLOTS], values[2 * SLOTS];
byte oldest; /* the first slot of that table */
bool is_complete[4];
byte results[4], finished;

inline put(first, key, value) {
    slot = first;
    do
    :: atomic { keys[slot] = (keys[slot] == 0 -> key : keys[slot]); held = keys[slot] }
       if
       :: held == key ->
           atomic {
#ifdef WITHOUT_VALUE_CAS
               values[slot] = (values[slot] == SEALED -> SEALED : value);
#else
               values[slot] = (values[slot] == 0 -> value : values[slot]);
#endif
               winner = values[slot]
           }
           if
           :: winner == SEALED -> slot = SLOTS
           :: else -> break
           fi
       :: held == SEALED -> slot = SLOTS
       :: else -> slot++
       fi
    od
}

proctype inserter(byte ticket) {
    byte table, slot, held, winner;
#ifndef WITHOUT_RECORD_FIRST
    is_complete[ticket] = true;
#endif
    do
    :: table = oldest;
       put(table, NEW_KEY, ticket);
       if
#ifndef WITHOUT_INSERT_RECHECK
       :: oldest != table
#endif
       :: else -> break
       fi
    od;
    atomic { assert(winner == ticket || is_complete[winner]); results[ticket] = winner }
    atomic { is_complete[ticket] = true; finished++ }
}

proctype mover() {
    byte i, slot, held, winner, moved_key, moved_value;
    for (i : 0 .. SLOTS - 1) {
        atomic {
            moved_key = keys[i];
#ifndef WITHOUT_SEALED_KEYS
            keys[i] = (moved_key == 0 -> SEALED : moved_key)
#endif
        }
        atomic {
            moved_value = (moved_key != 0 -> values[i] : 0);
#ifndef WITHOUT_SEALED_VALUES
            values[i] = (moved_key != 0 && moved_value == 0 -> SEALED : values[i])
#endif
        }
        if
        :: moved_value != 0 -> put(SLOTS, moved_key, moved_value)
        :: else
        fi
    }
    oldest = SLOTS;
    atomic { keys[0] = 0; keys[1] = 0; values[0] = 0; values[1] = 0 }
}

/* What an insert has returned, every later lookup finds. */
proctype finder() {
    byte ticket, key, table, slot, held, found;
    atomic { select (ticket : 1 .. 3); key = (ticket == OLD_KEY -> OLD_KEY : NEW_KEY) }
end:
    results[ticket] != 0;
    do
    :: atomic { table = oldest; slot = table; found = 0 }
       do
       :: slot == 2 * SLOTS -> break
       :: else ->
           held = keys[slot];
           if
           :: held == key ->
               found = values[slot];
               if
               :: found == SEALED -> slot = SLOTS
               :: else -> break
               fi
           :: held == 0 || held == SEALED -> slot = (slot / SLOTS + 1) * SLOTS
           :: else -> slot++
           fi
       od;
       if
#ifndef WITHOUT_FIND_RECHECK
       :: oldest != table
#endif
       :: else -> break
       fi
    od;
    assert(found == results[ticket])
}

init {
    atomic {
        keys[0] = OLD_KEY; values[0] = OLD_KEY; results[OLD_KEY] = OLD_KEY;
        run inserter(1); run inserter(2); run mover(); run finder()
    }
    finished == 2;
    assert(results[1] == results[2])
}
