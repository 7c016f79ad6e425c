/* The names of other threads. The contract is that of os.h. */
#ifndef NMT_OS_THREAD_NAME_H
#define NMT_OS_THREAD_NAME_H

#include "os/os.h"

/* Of a thread of this process. Holds a descriptor for a moment. */
bool nmt_os_name_of_thread(uint32_t thread_id, char name[NMT_OS_THREAD_NAME_BYTES]);

#endif
