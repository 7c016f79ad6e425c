#include "serve/processes.h"

#include <fcntl.h>

struct cli_ledger {
    struct cli_retired retired;
    struct nmt_ledger_file file;
};

struct cli_table cli_processes;

static void destroy_ledger(void *object)
{
    struct cli_ledger *ledger = object;
    if (ledger != NULL)
        nmt_ledger_file_close(&ledger->file);
    free(ledger);
}

static void destroy_figures(void *object)
{
    struct cli_figures *figures = object;
    if (figures != NULL)
        nmt_series_free(&figures->series);
    free(figures);
}

static void destroy_process(void *entry)
{
    struct cli_process *process = entry;
    destroy_ledger(process->ledger);
    destroy_figures(process->figures);
    cli_holdings_free(&process->holdings);
    cli_counters_free(&process->counters);
    nmt_snapshot_destroy(process->last);
    free(process);
}

void cli_processes_open(void)
{
    cli_table_open(&cli_processes, 1 << 10, destroy_process);
}

void cli_process_set_ledger(struct cli_process *process, struct nmt_ledger_file *file)
{
    struct cli_ledger *ledger = malloc(sizeof *ledger);
    if (ledger != NULL) {
        ledger->file = *file;
        file->fd = -1;
    }
    cli_rcu_retire(atomic_exchange(&process->ledger, ledger), destroy_ledger);
}

const struct nmt_ledger_file *cli_process_ledger(const struct cli_process *process)
{
    const struct cli_ledger *ledger = process->ledger;
    return ledger != NULL ? &ledger->file : NULL;
}

bool cli_process_open_ledger(struct cli_process *process, struct nmt_ledger_file *file)
{
    cli_rcu_read_begin();
    const struct nmt_ledger_file *shared = cli_process_ledger(process);
    if (shared != NULL)
        *file = *shared;
    const bool is_open =
        shared != NULL && (file->fd < 0 || (file->fd = fcntl(file->fd, F_DUPFD_CLOEXEC, 0)) >= 0);
    cli_rcu_read_end();
    return is_open;
}

void cli_process_let_go(struct cli_process *process)
{
    cli_holdings_free(&process->holdings);
    cli_rcu_retire(atomic_exchange(&process->ledger, NULL), destroy_ledger);
}

void cli_process_set_figures(struct cli_process *process, struct cli_figures *figures)
{
    cli_rcu_retire(atomic_exchange(&process->figures, figures), destroy_figures);
}
