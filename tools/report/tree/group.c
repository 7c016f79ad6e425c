#include "report/tree/group.h"

#include "report/files.h"
#include "report/ledger/locate.h"
#include "report/live/sizes.h"
#include "report/tree/cgroup.h"
#include "report/tree/kin.h"
#include "report/tree/merge.h"

#include <errno.h>
#include <unistd.h>

struct member {
    pid_t pid, parent_pid; /* in our /proc; 0 if it has ended */
    uint64_t start_ticks;
    size_t order; /* a parent's is below its child's */
    bool is_tracked;
    struct nmt_ledger_file file; /* closed, since there may be more members than descriptors */
};

struct roster {
    nmt_relatives relatives;
    NMT_ARRAY(struct member) members;
    const struct nmt_group *group;
    bool out_of_memory;
};

/* All are taken to be in one namespace, as /proc shows them. */
static void list_process(pid_t pid, void *context)
{
    struct roster *roster = context;
    struct nmt_relative relative = {.identity.pid = (uint32_t)pid};
    if (pid == getpid() ||
        !nmt_proc_descent(pid, &relative.parent_pid, &relative.identity.start_ticks))
        return;
    relative.depth = roster->group->cgroup[0] != '\0' || pid == roster->group->root_pid;
    roster->out_of_memory |= !nmt_array_push(&roster->relatives, relative);
}

static int compare_ages(const void *a, const void *b)
{
    const struct nmt_proc_identity *one = a, *other = b;
    return NMT_ORDER(one->start_ticks, other->start_ticks) ?: NMT_ORDER(one->pid, other->pid);
}

/* Version 1 may list a process twice. */
static void list_cgroup(struct roster *roster)
{
    nmt_cgroup_each(roster->group->cgroup, list_process, roster);
    nmt_array_sort(&roster->relatives, compare_ages);
    size_t count = 0;
    NMT_EACH (relative, roster->relatives) {
        if (count == 0 || compare_ages(relative, &roster->relatives.at[count - 1]) != 0)
            roster->relatives.at[count++] = *relative;
    }
    roster->relatives.count = count;
}

static pid_t oldest_in_cgroup(const struct nmt_group *group)
{
    struct roster roster = {.group = group};
    list_cgroup(&roster);
    const pid_t pid = roster.relatives.count > 0 ? (pid_t)roster.relatives.at[0].identity.pid : 0;
    free(roster.relatives.at);
    return pid;
}

bool nmt_group_of_cgroup(struct nmt_group *group, const char *folder, struct nmt_error *error)
{
    *group = (struct nmt_group){0};
    nmt_format_path(group->cgroup, "%s", folder);
    return nmt_proc_identify(oldest_in_cgroup(group), &group->root) ||
           nmt_fail(error, "the cgroup %s has no process; `nmt ps` lists those that have ended",
                    folder);
}

bool nmt_group_of_process(struct nmt_group *group, pid_t pid)
{
    *group = (struct nmt_group){.root_pid = pid};
    return nmt_proc_live_thread(pid) != 0 && nmt_proc_identify(pid, &group->root);
}

bool nmt_group_is_running(const struct nmt_group *group)
{
    if (group->cgroup[0] != '\0')
        return oldest_in_cgroup(group) != 0;
    return nmt_proc_has_identity(group->root_pid, &group->root) &&
           nmt_proc_live_thread(group->root_pid) != 0;
}

static void leave_out(struct nmt_merge *merge, nmt_process_id id, const char *reason)
{
    merge->tree->is_partial = true;
    nmt_merge_note(merge, id, NMT_PATH("Left out: %s.", reason));
}

static void list_running(struct roster *roster, struct nmt_merge *merge)
{
    if (roster->group->cgroup[0] != '\0') {
        list_cgroup(roster);
    } else {
        nmt_proc_each(list_process, roster);
        roster->out_of_memory |= !nmt_keep_descendants(&roster->relatives);
    }
    NMT_EACH (relative, roster->relatives) {
        struct member member = {(pid_t)relative->identity.pid, (pid_t)relative->parent_pid,
                                relative->identity.start_ticks, .order = roster->members.count};
        struct nmt_error error;
        member.is_tracked = nmt_locate_live_ledger(member.pid, &member.file, &error);
        if (member.is_tracked)
            nmt_ledger_file_close(&member.file);
        if (!member.is_tracked && errno == EACCES)
            leave_out(merge, (uint32_t)member.pid,
                      "reading it takes its user and the right to trace it, or root");
        else
            roster->out_of_memory |= !nmt_array_push(&roster->members, member);
    }
}

static void list_ledger(struct nmt_ledger_file *file, void *context)
{
    struct roster *roster = context;
    struct member member = {nmt_ledger_file_live_pid(file),
                            .start_ticks = file->identity.start_ticks, .is_tracked = true,
                            .file = *file};
    member.file.fd = -1;
    const struct nmt_ledger_header *header = &file->header;
    const bool is_told = header->parent_pid != 0;
    const struct nmt_relative relative = {
        file->identity, is_told ? header->parent_namespace : header->sighting.parent_namespace,
        is_told ? header->parent_pid : header->sighting.parent_pid,
        nmt_proc_is_same(&file->identity, &roster->group->root), roster->members.count};
    roster->out_of_memory |=
        !nmt_array_push(&roster->members, member) || !nmt_array_push(&roster->relatives, relative);
}

/* With the root gone, only the ledgers say whose children they were. */
static void list_by_ledgers(struct roster *roster)
{
    nmt_each_ledger(list_ledger, roster);
    if (roster->out_of_memory ||
        (roster->out_of_memory = !nmt_keep_descendants(&roster->relatives)))
        return;
    for (size_t i = 0; i < roster->relatives.count; i++)
        roster->members.at[roster->relatives.at[i].source].order = i + 1;
    size_t count = 0;
    NMT_EACH (member, roster->members) {
        if (member->order-- != 0)
            roster->members.at[count++] = *member;
    }
    roster->members.count = count;
}

static int compare_members(const void *a, const void *b)
{
    const struct member *one = a, *other = b;
    return NMT_ORDER(one->file.header.family, other->file.header.family)
               ?: NMT_ORDER(one->start_ticks, other->start_ticks)
               ?: NMT_ORDER(one->order, other->order);
}

struct reading {
    struct nmt_merge merge;
    struct nmt_known_stacks known;
    struct nmt_symbols *symbols;
    const struct nmt_member_visitor *visitor;
    struct nmt_snapshot *root; /* for its process alone */
};

static void describe_untracked(struct nmt_snapshot *snapshot, const struct member *member)
{
    char command[4096];
    nmt_proc_command(nmt_proc_live_thread(member->pid), command, sizeof command);
    snapshot->process.command = nmt_snapshot_text(snapshot, command);
    snapshot->process.id = snapshot->process.pid = (uint32_t)member->pid;
    snapshot->process.parent_pid = (uint32_t)member->parent_pid;
    snapshot->process.start_ticks = member->start_ticks;
    snapshot->process.started_unix_ns = nmt_proc_start_unix_ns(member->start_ticks);
}

static void visit(const struct reading *reading, struct nmt_snapshot *snapshot, pid_t pid)
{
    if (reading->visitor != NULL)
        reading->visitor->visit(reading->visitor->context, snapshot, pid);
}

/* A kernel thread or a zombie holds nothing. */
static void pass_untracked(struct reading *reading, const struct member *member)
{
    const pid_t thread = nmt_proc_live_thread(member->pid);
    if (member->order == 0)
        describe_untracked(reading->root, member);
    if (thread == 0 || nmt_proc_memory(thread).mapped_bytes == 0)
        return;
    nmt_merge_note(&reading->merge, (uint32_t)member->pid,
                   "Not tracked, so it is only in the kernel's figures, which `nmt rss` splits.");
    visit(reading, NULL, member->pid);
}

static struct nmt_snapshot *read_ledger(struct reading *reading, const struct member *member,
                                        struct nmt_error *error)
{
    struct nmt_ledger_file file;
    if (member->file.path[0] == '\0' || !nmt_ledger_file_open(&file, member->file.path, error))
        file = member->file;
    file.identity = member->file.identity;
    file.known_pid = member->file.known_pid;
    file.known_stacks = &reading->known;
    struct nmt_snapshot *snapshot = nmt_ledger_file_report(&file, reading->symbols, error);
    nmt_ledger_file_close(&file);
    return snapshot;
}

static void add_tracked(struct reading *reading, const struct member *member)
{
    struct nmt_error error;
    struct nmt_snapshot *snapshot = read_ledger(reading, member, &error);
    if (snapshot == NULL) {
        if (member->pid == 0 || nmt_proc_live_thread(member->pid) != 0)
            leave_out(&reading->merge, nmt_ledger_file_id(&member->file), error.text);
        return;
    }
    if (member->order == 0)
        nmt_copy_process(reading->root, &snapshot->process);
    if (reading->merge.heap.counts_sizes)
        nmt_count_live_sizes(snapshot, member->pid);
    visit(reading, snapshot, member->pid);
    if (member->parent_pid != 0)
        snapshot->process.parent_pid = (uint32_t)member->parent_pid;
    nmt_merge_add(&reading->merge, snapshot);
    nmt_snapshot_destroy(snapshot);
}

static void name_tree(const struct nmt_group *group, struct nmt_snapshot *tree,
                      struct nmt_snapshot *root)
{
    if (root->process.pid != 0)
        nmt_tree_set_root(tree, &root->process);
    if (group->cgroup[0] != '\0') {
        tree->process.command = nmt_snapshot_text(tree, group->cgroup);
        tree->process.title = nmt_snapshot_text(tree, "");
    }
    tree->taken_unix_ns = tree->taken_unix_ns ?: nmt_clock_ns(CLOCK_REALTIME);
}

struct nmt_snapshot *nmt_group_read(const struct nmt_group *group, struct nmt_symbols *symbols,
                                    bool wants_sizes, const struct nmt_member_visitor *visitor,
                                    struct nmt_error *error)
{
    struct reading reading = {.symbols = symbols, .visitor = visitor, .root = nmt_snapshot_new()};
    struct roster roster = {.group = group};
    struct nmt_snapshot *tree = NULL;
    if (reading.root != NULL && nmt_merge_begin(&reading.merge, symbols != NULL, wants_sizes)) {
        reading.known.owner = reading.merge.tree;
        if (group->cgroup[0] != '\0' || nmt_group_is_running(group))
            list_running(&roster, &reading.merge);
        else
            list_by_ledgers(&roster);
        nmt_array_sort(&roster.members, compare_members);
        NMT_EACH (member, roster.members)
            (member->is_tracked ? add_tracked : pass_untracked)(&reading, member);
        tree = nmt_merge_end(&reading.merge);
        name_tree(group, tree, reading.root);
    }
    const bool is_whole = tree != NULL && !tree->out_of_memory && !roster.out_of_memory;
    const bool had_any = roster.relatives.count > 0;
    nmt_known_stacks_free(&reading.known);
    nmt_snapshot_destroy(reading.root);
    free(roster.relatives.at);
    free(roster.members.at);
    if (is_whole &&
        (tree->members.count > 0 || (had_any && visitor != NULL && visitor->wants_untracked)))
        return tree;
    if (!is_whole)
        nmt_fail(error, "not enough memory to read the tree");
    else if (!had_any)
        nmt_fail(error, "the processes have ended, and left no ledger");
    else
        nmt_fail(
            error,
            "no process in the tree can be read; see `nmt run --help` and `nmt attach --help`. %s",
            tree->warnings.count > 0 ? tree->warnings.at[0] : "");
    nmt_snapshot_destroy(tree);
    return NULL;
}
