#include "report/sum.h"

void nmt_add_values(const struct nmt_snapshot *to, int64_t sums[NMT_METRICS],
                    const int64_t values[NMT_METRICS], int sign)
{
    for (int metric = 0; metric < NMT_METRICS; metric++)
        sums[metric] += nmt_snapshot_has_metric(to, metric) ? sign * values[metric] : 0;
}

void nmt_copy_process(struct nmt_snapshot *to, const struct nmt_process *process)
{
    to->process = *process;
    to->process.executable = nmt_snapshot_text(to, process->executable);
    to->process.command = nmt_snapshot_text(to, process->command);
    to->process.title = nmt_snapshot_text(to, process->title);
    to->process.allocator = nmt_snapshot_text(to, process->allocator);
}

bool nmt_addend_open(struct nmt_addend *addend)
{
    const struct nmt_snapshot *from = addend->copier.from = addend->from;
    struct nmt_snapshot *to = addend->copier.to = addend->to;
    uint32_t *rows = addend->categories = calloc(from->categories.count, sizeof *rows);
    to->out_of_memory |= rows == NULL;
    for (size_t i = 0; i < from->categories.count && !to->out_of_memory; i++)
        rows[i] = nmt_snapshot_category(to, from->categories.at[i].path,
                                        rows[from->categories.at[i].parent]);
    return !to->out_of_memory;
}

void nmt_addend_close(struct nmt_addend *addend)
{
    nmt_stack_copier_free(&addend->copier);
    free(addend->categories);
}

static void add_process_totals(const struct nmt_addend *addend)
{
    const struct nmt_snapshot *from = addend->from;
    struct nmt_snapshot *to = addend->to;
    for (int loss = 0; loss < NMT_LOSS_KINDS; loss++)
        to->losses[loss] += addend->sign * from->losses[loss];
    to->own_bytes += addend->sign * from->own_bytes;
    to->ledger_bytes += addend->sign * from->ledger_bytes;
    to->allocator_reserved_bytes += addend->sign * from->allocator_reserved_bytes;
    to->allocator_committed_bytes += addend->sign * from->allocator_committed_bytes;
    to->stack_threads += addend->sign * from->stack_threads;
    to->stack_reserved_bytes += addend->sign * from->stack_reserved_bytes;
    to->stack_touched_bytes += addend->sign * from->stack_touched_bytes;
}

static void add_categories(const struct nmt_addend *addend)
{
    struct nmt_snapshot *to = addend->to;
    for (size_t i = 0; i < addend->from->categories.count; i++) {
        const struct nmt_category_row *category = &addend->from->categories.at[i];
        struct nmt_category_row *sum = &to->categories.at[addend->categories[i]];
        nmt_add_values(to, sum->values, category->values, addend->sign);
        sum->peak_bytes += addend->sign * category->peak_bytes;
        sum->peak_committed_bytes += addend->sign * category->peak_committed_bytes;
        sum->arenas += addend->sign * category->arenas;
        sum->arena_bytes += addend->sign * category->arena_bytes;
        sum->arena_peak_bytes += addend->sign * category->arena_peak_bytes;
    }
}

static void add_spaces(const struct nmt_addend *addend)
{
    struct nmt_snapshot *to = addend->to;
    NMT_EACH (space, addend->from->spaces) {
        const char *name = nmt_snapshot_text(to, space->name);
        size_t row = 0;
        while (row < to->spaces.count && to->spaces.at[row].name != name)
            row++;
        if (row == to->spaces.count)
            nmt_snapshot_push(to, spaces, (struct nmt_space_row){.name = name});
        if (to->out_of_memory)
            return;
        to->spaces.at[row].reserved_bytes += addend->sign * space->reserved_bytes;
        to->spaces.at[row].committed_bytes += addend->sign * space->committed_bytes;
        to->spaces.at[row].peak_committed_bytes += addend->sign * space->peak_committed_bytes;
    }
}

/* In a diff threads match by name alone: ids differ between runs, and go when a thread ends. */
static struct nmt_thread_row *find_thread(const struct nmt_addend *addend,
                                          const struct nmt_thread_row *thread)
{
    struct nmt_snapshot *to = addend->to;
    struct nmt_row_index *index = addend->thread_index;
    const char *name = nmt_snapshot_text(to, thread->name);
    uint64_t hash = nmt_hash_word(nmt_hash_text(name), to->is_diff ? 0 : thread->tid);
    NMT_EACH_MATCH (row, index, hash) {
        if (to->threads.at[row].name == name &&
            (to->is_diff || to->threads.at[row].tid == thread->tid))
            return &to->threads.at[row];
    }
    nmt_snapshot_push(to, threads, (struct nmt_thread_row){.name = name, .tid = thread->tid});
    to->out_of_memory = to->out_of_memory || !nmt_row_index_add(index, hash, to->threads.count - 1);
    return to->out_of_memory ? NULL : &to->threads.at[to->threads.count - 1];
}

static void add_threads(const struct nmt_addend *addend)
{
    NMT_EACH (thread, addend->from->threads) {
        struct nmt_thread_row *sum = find_thread(addend, thread);
        if (sum == NULL)
            return;
        sum->exited_count += addend->sign > 0 || sum->exited_count == 0 ? thread->exited_count : 0;
        sum->allocated_bytes += addend->sign * thread->allocated_bytes;
        sum->allocated_blocks += addend->sign * thread->allocated_blocks;
        sum->freed_bytes += addend->sign * thread->freed_bytes;
        sum->freed_blocks += addend->sign * thread->freed_blocks;
    }
}

static void add_thread_stacks(struct nmt_addend *addend)
{
    NMT_EACH (stacks, addend->from->thread_stacks) {
        struct nmt_thread_stacks change = {
            addend->categories[stacks->category], nmt_copy_stack(&addend->copier, stacks->stack),
            addend->sign * stacks->threads, addend->sign * stacks->reserved_bytes,
            addend->sign * stacks->touched_bytes};
        nmt_snapshot_add_thread_stacks(addend->to, &change);
    }
}

void nmt_addend_add_totals(struct nmt_addend *addend)
{
    add_process_totals(addend);
    add_categories(addend);
    add_spaces(addend);
    add_threads(addend);
    if (addend->to->has_detail)
        add_thread_stacks(addend);
}

uint32_t nmt_addend_site(struct nmt_addend *addend, const struct nmt_site *site)
{
    return nmt_snapshot_site(
        addend->to, (struct nmt_site_key){addend->categories[site->category],
                                          nmt_copy_stack(&addend->copier, site->stack), site->end});
}
