#include "attach/level.h"

#include "cli.h"
#include "report/files.h"
#include "report/ledger/locate.h"
#include "report/ledger/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static bool write_at(int memory, uint64_t address, const void *value, size_t bytes)
{
    return pwrite(memory, value, bytes, (off_t)address) == (ssize_t)bytes;
}

static bool write_level(int memory, const struct nmt_memory_reader *reader, uint8_t level)
{
    const uint64_t header = reader->header.address;
    const uint64_t level_at = header + offsetof(struct nmt_ledger_header, level);
    const uint64_t count_at = nmt_generation_address(header) + NMT_OUTSIDE_CHANGES_OFFSET;
    uint16_t count;
    if (!write_at(memory, level_at, &level, sizeof level))
        return false;
    /* A child in which nmt has not started has neither a mirror nor a generation yet. */
    if (reader->is_inherited)
        return true;
    write_at(memory, level_at + NMT_SEGMENT_BYTES, &level, sizeof level);
    nmt_fence(); /* a thread that sees the new generation sees the level */
    return pread(memory, &count, sizeof count, (off_t)count_at) == sizeof count &&
           write_at(memory, count_at, &(uint16_t){count + 1}, sizeof count);
}

nmt_level attach_change_level(pid_t pid, nmt_level level)
{
    struct nmt_ledger_file file;
    struct nmt_error ignored;
    if (!nmt_locate_live_ledger(pid, &file, &ignored))
        return NMT_LEVEL_OFF;
    pid_t thread = nmt_ledger_file_live_pid(&file);
    nmt_ledger_file_close(&file);

    struct nmt_tracker_maps maps;
    struct nmt_memory_reader reader;
    int memory = open(NMT_PATH("/proc/%d/mem", thread), O_RDWR | O_CLOEXEC);
    if (memory < 0 && (errno == EACCES || errno == EPERM))
        cli_fail("changing the level of process %d takes the permission to trace it; try as root",
                 pid);
    nmt_level before = NMT_LEVEL_OFF;
    if (memory >= 0 && nmt_proc_tracker_maps(thread, NMT_SEARCH_EVERYWHERE, &maps) &&
        nmt_memory_reader_open(&reader, thread, &maps)) {
        if (reader.header.version != NMT_LEDGER_VERSION)
            cli_fail("process %d is tracked by another version of nmt", pid);
        before = (nmt_level)NMT_MIN(reader.header.level, NMT_LEVEL_SAMPLED);
        if (before != NMT_LEVEL_OFF && !write_level(memory, &reader, (uint8_t)level))
            cli_fail("cannot change the level of process %d: %m", pid);
        nmt_memory_reader_close(&reader);
    }
    if (memory >= 0)
        close(memory);
    return before;
}
