/* A process's ledger, open for reading. A live process is read from its memory where its file is
 * missing or incomplete. */
#ifndef NMT_REPORT_LEDGER_FILE_H
#define NMT_REPORT_LEDGER_FILE_H

#include "report/ledger/read.h"
#include "report/proc.h"

#include <limits.h>

struct nmt_ledger_file {
    int fd;              /* -1 if there is no file */
    char path[PATH_MAX]; /* "" if there is no file */
    uid_t owner;
    /* As it was when the file was opened. Zeroed if it is empty, for lack of room. */
    struct nmt_ledger_header header;
    struct nmt_proc_identity identity;
    pid_t known_pid;    /* its PID in /proc, once that has been found */
    bool is_unstarted;  /* it has no file, but nmt has not finished starting in it, and may make one
                         */
    uint32_t namesakes; /* the others that its PID could have meant */
    struct nmt_known_stacks *known_stacks; /* set to read it as a member of a tree */
};

bool nmt_ledger_file_open(struct nmt_ledger_file *file, const char *path, struct nmt_error *error);
void nmt_ledger_file_close(struct nmt_ledger_file *file);

/* Zeroed if the file is not named like a ledger. */
struct nmt_proc_identity nmt_ledger_name_identity(const char *path);

struct nmt_ledger_name {
    char text[NAME_MAX];
};

struct nmt_ledger_name nmt_ledger_name(const struct nmt_proc_identity *identity);

/* What we see of a live process. */
struct nmt_sighting nmt_sighting_of(pid_t pid);

bool nmt_ledger_file_is_running(const struct nmt_ledger_file *file);
/* Whether the file has all of the figures, so that they outlive the process. */
bool nmt_ledger_file_is_whole(const struct nmt_ledger_file *file);
/* As nmt_target_live_pid(). */
pid_t nmt_ledger_file_live_pid(struct nmt_ledger_file *file);

/* Sets known_pid. If the process has another PID in its own namespace, notes ours in the file, so
 * that it can be found by that after its death. */
void nmt_ledger_file_set_pid(struct nmt_ledger_file *file, pid_t pid);

nmt_process_id nmt_ledger_file_id(const struct nmt_ledger_file *file);

/* Keeps hold of the files that the process has loaded so far, if it runs. */
void nmt_ledger_file_hold_modules(struct nmt_ledger_file *file, struct nmt_symbols *symbols);

/* symbols is NULL for a summary. */
struct nmt_snapshot *nmt_ledger_file_read(struct nmt_ledger_file *file, struct nmt_symbols *symbols,
                                          struct nmt_error *error);
/* The same, with the notes on how far a live process's figures can be relied on. */
struct nmt_snapshot *nmt_ledger_file_report(struct nmt_ledger_file *file,
                                            struct nmt_symbols *symbols, struct nmt_error *error);

#endif
