#include "api/reader.h"

#include "thread/shard.h"

bool nmt_ledger_read(unsigned table, uint32_t offset, void *out, size_t bytes)
{
    if (!nmt_start())
        return false;
    nmt_table_read(table, offset, out, bytes);
    return true;
}

void nmt_ignore(bool on)
{
    nmt_thread_ignore(on);
}
