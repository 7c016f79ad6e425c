/* What the files of this folder, and the command's, share. */
#ifndef NMT_REPORT_WINDOWS_WIN32_H
#define NMT_REPORT_WINDOWS_WIN32_H

#include "ledger/windows/folder.h"

/* Lasts until the end of the enclosing block. */
#define NMT_WIDE(path) nmt_wide_path((wchar_t[PATH_MAX]){0}, path)

/* Makes it absolute, and fit for any length. One that does not fit becomes "". */
wchar_t *nmt_wide_path(wchar_t wide[PATH_MAX], const char *path);
/* The reverse, with forward slashes. */
char *nmt_narrow_path(char path[PATH_MAX], const wchar_t *wide);

/* For free(); NULL if there is no memory. */
char *nmt_utf8_copy(const wchar_t *wide);
wchar_t *nmt_wide_copy(const char *text);

/* Whether the object was signalled before the deadline, which is on CLOCK_MONOTONIC. */
bool nmt_wait_until(HANDLE object, int64_t deadline_ns);

/* Sets errno from GetLastError(). Returns -1. */
int nmt_set_errno(void);

#endif
