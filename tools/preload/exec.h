#ifndef NMT_PRELOAD_EXEC_H
#define NMT_PRELOAD_EXEC_H

/* For a program that calls execve or execveat through syscall(): the call's number and arguments.
 */
long nmt_exec_by_number(long number, const long arguments[5]);

#endif
