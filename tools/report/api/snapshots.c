/* The public calls that do work inside the host. They read its tables as the CLI reads a file. */
#include "api/private.h"
#include "ledger/table.h"
#include "report/diff.h"
#include "report/format/format.h"
#include "report/ledger/read.h"
#include "report/recording/recording.h"

#include <errno.h>
#include <pthread.h>
#include <unistd.h>

/* Under the shim our own blocks must not be counted, or each diff would show its baseline. A
 * cancelled thread would leave memory and half-written files behind. */
static int enter(void)
{
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    nmt_private()->ignore(true);
    return cancel_state;
}

static nmt_status leave(int cancel_state, nmt_status status)
{
    nmt_private()->ignore(false);
    pthread_setcancelstate(cancel_state, NULL);
    return status;
}

static bool is_report_level(nmt_level level)
{
    return level == NMT_LEVEL_SUMMARY || level == NMT_LEVEL_DETAIL;
}

/* NMT_SCALES if there is none. */
static enum nmt_scale scale_of(size_t unit_bytes)
{
    static const size_t units[NMT_SCALES] = {0, 1, 1 << 10, 1 << 20, 1 << 30};
    enum nmt_scale scale = NMT_SCALE_AUTO;
    while (scale < NMT_SCALES && units[scale] != unit_bytes)
        scale++;
    return scale;
}

static bool read_own_tables(void *unused, unsigned table, uint32_t offset, void *out, size_t bytes)
{
    (void)unused;
    errno = ENOMEM;
    return nmt_private()->read_ledger(table, offset, out, bytes);
}

nmt_status nmt_snapshot_take(nmt_level level, nmt_snapshot **out)
{
    if (out != NULL)
        *out = NULL;
    if (out == NULL || !is_report_level(level))
        return NMT_EINVAL;
    int cancel_state = enter();
    struct nmt_symbols symbols = {0}; /* not kept: debug information can be larger than the host */
    struct nmt_ledger_request request = {
        .source = {read_own_tables, NULL, UINT64_MAX},
        .name = "this process",
        .running = true,
        .live_pid = nmt_proc_own_thread(),
        .symbols = level == NMT_LEVEL_DETAIL ? &symbols : NULL,
    };
    struct nmt_error error;
    *out = nmt_ledger_snapshot(&request, &error);
    nmt_symbols_free(&symbols);
    if (*out != NULL) /* that concerns the file, and these tables are whole */
        (*out)->process.flags &= ~(uint32_t)NMT_LEDGER_TRUNCATED;
    return leave(cancel_state, *out != NULL ? NMT_OK : NMT_ENOMEM);
}

nmt_status nmt_snapshot_diff(const nmt_snapshot *before, const nmt_snapshot *after,
                             nmt_snapshot **out)
{
    if (out == NULL)
        return NMT_EINVAL;
    *out = NULL;
    if (before == NULL || after == NULL || before->is_diff || after->is_diff)
        return NMT_EINVAL;
    int cancel_state = enter();
    *out = nmt_diff_snapshots(before, after);
    return leave(cancel_state, *out != NULL ? NMT_OK : NMT_ENOMEM);
}

void nmt_snapshot_free(nmt_snapshot *snapshot)
{
    int cancel_state = enter();
    nmt_snapshot_destroy(snapshot);
    leave(cancel_state, NMT_OK);
}

/* A stream, and the functions of the C library that it belongs to. */
struct host_stream {
    FILE *out;
    __typeof__(fwrite) *write;
    __typeof__(fflush) *flush;
};

/* What the host's stream allocates is the host's. */
static ssize_t write_to_host(void *stream, const char *text, size_t bytes)
{
    const struct host_stream *host = stream;
    nmt_private()->ignore(false);
    bool written = host->write(text, 1, bytes, host->out) == bytes && host->flush(host->out) == 0;
    nmt_private()->ignore(true);
    return written ? (ssize_t)bytes : 0;
}

static nmt_status print(const nmt_snapshot *snapshot, struct host_stream *out,
                        const struct nmt_render_options *options)
{
    FILE *own = fopencookie(out, "w", (cookie_io_functions_t){.write = write_to_host});
    if (own == NULL)
        return NMT_ENOMEM;
    struct nmt_error error;
    bool rendered = nmt_render(own, snapshot, options, &error), failed = ferror(own);
    if (fclose(own) != 0 || failed)
        return NMT_EIO;
    return rendered ? NMT_OK : NMT_ENOMEM;
}

nmt_status nmt_snapshot_print_with(const nmt_snapshot *snapshot, FILE *out, nmt_level level,
                                   size_t unit_bytes, __typeof__(fwrite) *write_function,
                                   __typeof__(fflush) *flush_function)
{
    struct nmt_render_options options = {.scale = scale_of(unit_bytes),
                                         .detail = level == NMT_LEVEL_DETAIL};
    if (snapshot == NULL || out == NULL || !is_report_level(level) || options.scale == NMT_SCALES)
        return NMT_EINVAL;
    int cancel_state = enter();
    struct host_stream stream = {out, write_function, flush_function};
    return leave(cancel_state, print(snapshot, &stream, &options));
}

nmt_status(nmt_snapshot_print)(const nmt_snapshot *snapshot, FILE *out, nmt_level level,
                               size_t unit_bytes)
{
    return nmt_snapshot_print_with(snapshot, out, level, unit_bytes, fwrite, fflush);
}

nmt_status nmt_snapshot_save(const nmt_snapshot *snapshot, const char *path)
{
    if (snapshot == NULL || path == NULL || snapshot->is_diff)
        return NMT_EINVAL;
    int cancel_state = enter();
    struct nmt_error error;
    return leave(cancel_state, nmt_recording_save(path, snapshot, &error) ? NMT_OK : NMT_EIO);
}

static struct {
    _Atomic pid_t pid;
    _Atomic nmt_level level;
    _Atomic size_t unit_bytes;
} exit_report;

nmt_status nmt_report_at_exit(nmt_level level, size_t unit_bytes)
{
    if ((level != NMT_LEVEL_OFF && !is_report_level(level)) || scale_of(unit_bytes) == NMT_SCALES)
        return NMT_EINVAL;
    exit_report.level = level;
    exit_report.unit_bytes = unit_bytes;
    exit_report.pid = getpid();
    return NMT_OK;
}

/* A library's destructors run after those of all that depend on it. */
__attribute__((destructor)) static void report_at_exit(void)
{
    nmt_snapshot *snapshot;
    if (exit_report.pid != getpid() || exit_report.level == NMT_LEVEL_OFF ||
        nmt_snapshot_take(NMT_LEVEL_DETAIL, &snapshot) != NMT_OK)
        return;
    snapshot->process.state = NMT_PROCESS_EXITED;
    nmt_snapshot_print(snapshot, stderr, exit_report.level, exit_report.unit_bytes);
    nmt_snapshot_free(snapshot);
}
