/* Lets a program show what a long read is busy with. */
#ifndef NMT_REPORT_PROGRESS_H
#define NMT_REPORT_PROGRESS_H

#include <stddef.h>

/* NULL unless the program sets it. subject is untrusted text. */
extern void (*nmt_progress_hook)(const char *activity, const char *subject);

static inline void nmt_progress(const char *activity, const char *subject)
{
    if (nmt_progress_hook != NULL)
        nmt_progress_hook(activity, subject);
}

#endif
