/* The backend's part in the life of the process, and what its calls have in common. */
#ifndef NMT_BACKEND_BACKEND_H
#define NMT_BACKEND_BACKEND_H

#include <nmt/base.h>

/* While nmt starts, after categories and shards; in a child, after regions; at exit. */
void nmt_backend_start(bool guards);
void nmt_backend_after_fork(void);
void nmt_backend_finish(void);

/* Counts a bad call, and returns NMT_EINVAL. */
nmt_status nmt_bad_call(void);

/* Starts nmt if need be. NMT_OK, NMT_EOFF or NMT_ENOMEM. */
nmt_status nmt_tracking_status(void);

/* Orders the calls that change settings. Nothing that records ever takes it. */
void nmt_settings_lock(void);
void nmt_settings_unlock(void);

/* Sets the budgets in a value of NMT_LIMIT. Each bad one gets a line on standard error. */
void nmt_limits_apply(const char *text);

#endif
