/* The little of it that the portable files use. MinGW's would bring a library of its own. */
#ifndef NMT_REPORT_WINDOWS_PTHREAD_H
#define NMT_REPORT_WINDOWS_PTHREAD_H

#include "os/windows/system.h"

typedef SRWLOCK pthread_mutex_t;
#define PTHREAD_MUTEX_INITIALIZER    SRWLOCK_INIT
#define pthread_mutex_lock           AcquireSRWLockExclusive
#define pthread_mutex_trylock(mutex) (TryAcquireSRWLockExclusive(mutex) ? 0 : 1)
#define pthread_mutex_unlock         ReleaseSRWLockExclusive

#define nanosleep(time, left) Sleep((DWORD)((time)->tv_sec * 1000 + (time)->tv_nsec / 1000000))

/* No thread can be cancelled. */
#define PTHREAD_CANCEL_DISABLE 0
static inline void pthread_setcancelstate(int state, int *earlier)
{
    if (earlier != NULL)
        *earlier = state;
}

#endif
