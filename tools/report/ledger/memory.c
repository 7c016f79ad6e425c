#include "report/ledger/memory.h"

#include "report/files.h"

#include <nmt/base.h>

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

static bool read_table(void *context, unsigned table, uint32_t offset, void *out, size_t bytes)
{
    const struct nmt_memory_reader *reader = context;
    if (table == NMT_TABLE_HEADER)
        return nmt_proc_read_memory(reader->fd, reader->header.address + offset, out, bytes);
    for (char *to = out; bytes > 0;) {
        size_t part = NMT_MIN(bytes, nmt_segment_end(offset) - offset);
        uint64_t base = 0, word = nmt_directory_row(offset) * NMT_DIRECTORY_COLUMNS + table;
        if (offset < NMT_TABLE_MAX_BYTES &&
            !nmt_proc_read_memory(reader->fd, reader->header.directory_address + word * sizeof base,
                                  &base, sizeof base))
            return false;
        if (base == 0)
            memset(to, 0, part);
        else if (!nmt_proc_read_memory(reader->fd, base + offset, to, part))
            return false;
        to += part;
        bytes -= part;
        offset += (uint32_t)part;
    }
    return true;
}

uint64_t nmt_generation_address(uint64_t header_address)
{
    return header_address - (uint64_t)getpagesize();
}

static bool holds_tracker(struct nmt_memory_reader *reader, uint64_t address, uint32_t pid)
{
    struct nmt_ledger_header *header = &reader->header;
    uint64_t generation;
    if (!nmt_proc_read_memory(reader->fd, address, header, sizeof *header) ||
        header->magic != NMT_LEDGER_MAGIC || header->address != address ||
        !nmt_proc_read_memory(reader->fd, nmt_generation_address(address), &generation,
                              sizeof generation))
        return false;
    /* A fork wipes the generation, and a vfork child shares all with its parent. */
    reader->is_inherited = generation == 0 || (header->pid != 0 && header->pid != pid);
    return header->level != NMT_LEVEL_OFF || (header->flags & NMT_LEDGER_ATTACHED) != 0;
}

bool nmt_memory_reader_open(struct nmt_memory_reader *reader, pid_t live_thread,
                            const struct nmt_tracker_maps *maps)
{
    struct nmt_proc_identity identity;
    errno = ENOENT;
    if (maps->candidate_count == 0 || nmt_proc_is_scan_copy(live_thread) ||
        !nmt_proc_identify(live_thread, &identity))
        return false;
    reader->fd = nmt_proc_open_memory(live_thread);
    if (reader->fd < 0)
        return false;
    for (size_t i = 0; i < maps->candidate_count; i++)
        if (holds_tracker(reader, maps->candidates[i], identity.pid))
            return true;
    nmt_memory_reader_close(reader);
    errno = ENOENT;
    return false;
}

void nmt_memory_reader_close(struct nmt_memory_reader *reader)
{
    nmt_proc_close_memory(reader->fd);
}

struct nmt_ledger_source nmt_memory_source(struct nmt_memory_reader *reader)
{
    return (struct nmt_ledger_source){read_table, reader, UINT64_MAX};
}

/* A process knows itself only as well as its sandbox lets it, and a child not at all. */
static void identify(struct nmt_snapshot *snapshot, pid_t pid, bool is_inherited)
{
    struct nmt_process *process = &snapshot->process;
    struct nmt_proc_identity identity;
    if (!nmt_proc_identify(pid, &identity))
        return;
    if (is_inherited) {
        process->parent_pid = process->pid;
        process->parent_namespace = process->pid_namespace;
        process->started_unix_ns = nmt_proc_start_unix_ns(identity.start_ticks);
        process->flags |= NMT_LEDGER_FORKED | NMT_LEDGER_COUNTS_INHERITED;
        process->flags &= ~(uint32_t)(NMT_LEDGER_EXITED | NMT_LEDGER_REPLACED);
    }
    process->pid = identity.pid;
    process->pid_namespace = identity.pid_namespace;
    process->start_ticks = identity.start_ticks;
}

struct nmt_snapshot *nmt_memory_snapshot(pid_t pid, pid_t live_thread, struct nmt_symbols *symbols,
                                         struct nmt_known_stacks *known, struct nmt_error *error)
{
    struct nmt_tracker_maps maps;
    struct nmt_memory_reader reader;
    if (!nmt_proc_tracker_maps(live_thread, NMT_SEARCH_EVERYWHERE, &maps) ||
        !nmt_memory_reader_open(&reader, live_thread, &maps)) {
        if (errno == EACCES || errno == EPERM)
            nmt_fail(error,
                     "process %d has no ledger, and reading its memory takes the permission "
                     "to trace it; try as root",
                     pid);
        else
            nmt_fail(error, "process %d has no ledger, and is no longer tracked", pid);
        return NULL;
    }
    char name[sizeof "process 4294967296"];
    snprintf(name, sizeof name, "process %d", pid);
    struct nmt_ledger_request request = {.source = nmt_memory_source(&reader),
                                         .name = name,
                                         .running = true,
                                         .is_inherited = reader.is_inherited,
                                         .live_pid = live_thread,
                                         .symbols = symbols,
                                         .known_stacks = known};
    struct nmt_snapshot *snapshot = nmt_ledger_snapshot(&request, error);
    nmt_memory_reader_close(&reader);
    if (snapshot != NULL) {
        snapshot->process.flags &= ~(uint32_t)NMT_LEDGER_TRUNCATED; /* that concerns the file */
        identify(snapshot, pid, reader.is_inherited);
    }
    return snapshot;
}
