#include "apply.h"

#include "../lookup.h"
#include "base/digits.h"
#include "ledger/linux/folder.h"
#include "ledger/linux/grant.h"
#include "ledger/notes.h"
#include "ledger/table.h"
#include "os/linux/libc.h"
#include "os/linux/syscall.h"
#include "os/os.h"
#include "trampolines.h"

#include <fcntl.h>
#include <sys/stat.h>

struct nmt_patches nmt_patches;

/* The modules that have trampolines. A record is complete before it is counted, and never changes,
 * so the next attachment reuses it. */
static struct followed {
    uint64_t hash, bias; /* the hash is of the plan's key and entries */
    const struct nmt_trampoline *trampolines;
    struct nmt_code_range mappers[NMT_MAX_MAPPERS];
    uint32_t mapper_count;
} followed[4 * NMT_MAX_PLANS];
static _Atomic size_t followed_count;

struct survey {
    const struct nmt_plans *plans;
    bool writes_patches;
    const char *allocator; /* the path of the first module that is followed */
    bool follows_malloc;
    size_t length;
    char lines[NMT_MAX_PLANS * 600]; /* for the header's embedded_allocators */
};

bool nmt_is_allocators_mapping(const void *caller)
{
    const size_t count = atomic_load(&followed_count);
    for (const struct followed *module = followed; module < followed + count; module++) {
        uint64_t address = (uintptr_t)caller - module->bias;
        for (size_t i = 0; i < module->mapper_count; i++)
            if (address > module->mappers[i].start && address <= module->mappers[i].end)
                return true;
    }
    return (count != 0 && nmt_os_has_tls() && nmt_is_inside_entry()) || nmt_is_in_allocator(caller);
}

static const struct nmt_trampoline *trampolines_of(const struct nmt_planned_module *module)
{
    const struct nmt_plan *plan = module->plan;
    const uint64_t hash =
        nmt_hash_bytes(plan->key, plan->entries, plan->entry_count * sizeof *plan->entries);
    struct followed *record = followed;
    for (; record < followed + followed_count; record++)
        if (record->hash == hash && record->bias == module->bias)
            return record->trampolines;
    const struct nmt_trampoline *trampolines =
        followed_count < NMT_COUNT_OF(followed) ? nmt_trampolines_make(module) : NULL;
    if (trampolines != NULL) {
        *record =
            (struct followed){hash, module->bias, trampolines, .mapper_count = plan->mapper_count};
        memcpy(record->mappers, plan->mappers, sizeof record->mappers);
        atomic_fetch_add(&followed_count, 1);
    }
    return trampolines;
}

/* False unless the function is as in its file, or has this very patch. */
static bool describe_patch(struct nmt_patch *patch, const struct nmt_planned_module *module,
                           const struct nmt_planned_entry *entry,
                           const struct nmt_trampoline *trampoline)
{
    const struct nmt_moved *moved = &entry->moved;
    const uint8_t *code = (const uint8_t *)(module->bias + entry->address);
    *patch = (struct nmt_patch){(uintptr_t)code,
                                .trampoline = {(uintptr_t)trampoline, (uintptr_t)(trampoline + 1)}};
    memcpy(patch->original, moved->displaced, NMT_JUMP_BYTES);
    return nmt_jump_encode(patch->jump, patch->address, (uintptr_t)trampoline->code) &&
           (memcmp(code, patch->original, NMT_JUMP_BYTES) == 0 ||
            memcmp(code, patch->jump, NMT_JUMP_BYTES) == 0) &&
           memcmp(code + NMT_JUMP_BYTES, moved->displaced + NMT_JUMP_BYTES,
                  moved->displaced_bytes - NMT_JUMP_BYTES) == 0;
}

/* All or none. A module's entry points may lie in more than one segment. */
static bool write_patches(const struct nmt_patch *patches, size_t count)
{
    struct nmt_dynamic module = nmt_dynamic_of(nmt_link_map_at((const void *)patches->address));
    struct nmt_unprotected segments[4];
    size_t opened = 0;
    bool is_writable = true;
    for (size_t i = 0; i < count && is_writable; i++) {
        size_t at = 0;
        while (at < opened && patches[i].address - segments[at].start >= segments[at].bytes)
            at++;
        is_writable = at < opened ||
                      (at < NMT_COUNT_OF(segments) &&
                       nmt_dynamic_unprotect(&module, (void *)patches[i].address, &segments[at]));
        opened += is_writable && at == opened;
    }
    for (size_t i = 0; i < count && is_writable; i++)
        memcpy((void *)patches[i].address, patches[i].jump, NMT_JUMP_BYTES);
    while (opened > 0)
        nmt_dynamic_protect(&segments[--opened]);
    return is_writable;
}

/* Returns what keeps it from that, or NULL. */
static const char *follow(const struct nmt_planned_module *module, bool writes_patches)
{
    const struct nmt_plan *plan = module->plan;
    struct nmt_patch *patches = nmt_patches.at + nmt_patches.count;
    if (plan->entry_count > NMT_COUNT_OF(nmt_patches.at) - nmt_patches.count)
        return "the process has too many allocators.";
    const struct nmt_trampoline *trampolines = trampolines_of(module);
    if (trampolines == NULL)
        return "nmt could not map executable memory near it. If a security policy forbids that, "
               "link the allocator as a shared library.";
    for (size_t i = 0; i < plan->entry_count; i++)
        if (!describe_patch(&patches[i], module, &plan->entries[i], &trampolines[i]))
            return "its code differs from its file. Remove any breakpoint or probe from its entry "
                   "points.";
    if (writes_patches && !write_patches(patches, plan->entry_count))
        return "the process may not change its own code. Try `nmt attach`, or link the allocator "
               "as a shared library.";
    nmt_patches.count += plan->entry_count;
    return NULL;
}

static void add_line(struct survey *survey, const struct nmt_plan *plan, const char *obstacle)
{
    const char *remark = obstacle != NULL ? "is not counted: " : plan->remark;
    struct nmt_digits room;
    const char *const parts[] = {nmt_digits(plan->key, 10, &room),
                                 remark[0] != '\0' ? " " : "",
                                 remark[0] != '\0' ? plan->subject : "",
                                 remark[0] != '\0' ? " " : "",
                                 remark,
                                 obstacle != NULL ? obstacle : "",
                                 "\n"};
    for (size_t i = 0; i < NMT_COUNT_OF(parts); i++) {
        size_t length = strnlen(parts[i], sizeof survey->lines - survey->length);
        memcpy(survey->lines + survey->length, parts[i], length);
        survey->length += length;
    }
}

static struct nmt_code_range code_of(const struct dl_phdr_info *module)
{
    struct nmt_code_range range = {UINT64_MAX, 0};
    for (const Elf64_Phdr *at = module->dlpi_phdr; at < module->dlpi_phdr + module->dlpi_phnum;
         at++) {
        if (at->p_type == PT_LOAD && (at->p_flags & PF_X)) {
            range.start = NMT_MIN(range.start, module->dlpi_addr + at->p_vaddr);
            range.end = NMT_MAX(range.end, module->dlpi_addr + at->p_vaddr + at->p_memsz);
        }
    }
    return range;
}

static int visit_module(struct dl_phdr_info *info, size_t bytes, void *context)
{
    (void)bytes;
    struct survey *survey = context;
    const uint64_t key = nmt_module_key(info->dlpi_phdr, info->dlpi_phnum * sizeof(Elf64_Phdr));
    const struct nmt_plan *plan = survey->plans->at, *end = plan + survey->plans->count;
    while (plan < end && plan->key != key)
        plan++;
    if (plan == end)
        return 0;
    const struct nmt_planned_module module = {plan, info->dlpi_addr, code_of(info)};
    const char *obstacle = plan->entry_count != 0 ? follow(&module, survey->writes_patches) : NULL;
    add_line(survey, plan, obstacle);
    if (plan->entry_count != 0 && obstacle == NULL) {
        const bool is_executable = info->dlpi_name == nmt_first_module()->l_name;
        survey->allocator = survey->allocator ?: is_executable ? "" : info->dlpi_name;
        survey->follows_malloc |= plan->has_malloc && is_executable;
    }
    return 0;
}

/* With no plans, it says only whose malloc the process has. */
static void apply(const struct nmt_plans *plans, bool writes_patches)
{
    static struct survey survey; /* too large for some stacks */
    struct nmt_ledger_header *header = nmt_header();
    survey.allocator = NULL;
    survey.follows_malloc = false;
    survey.length = nmt_patches.count = 0;
    if (plans != NULL && plans->format == NMT_PLAN_FORMAT) {
        survey.plans = plans;
        survey.writes_patches = writes_patches;
        dl_iterate_phdr(visit_module, &survey);
        nmt_mirror_store(&header->embedded_allocators, nmt_text_add(survey.lines, survey.length));
    }
    if (survey.allocator != NULL)
        nmt_hooks_expect_embedded();
    if (survey.follows_malloc) {
        nmt_clear_flag(NMT_LEDGER_HEAP_HIDDEN);
    } else if (nmt_is_defined_ahead("malloc")) {
        nmt_note_flag(NMT_LEDGER_HEAP_HIDDEN);
    } else if (survey.allocator == NULL) {
        survey.allocator = nmt_next_module("malloc")->l_name;
    }
    const char *path = survey.allocator;
    if (path != NULL)
        nmt_mirror_store(&header->allocator,
                         path[0] != '\0' ? nmt_text_add(path, strlen(path)) : header->executable);
}

void nmt_plans_prepare(const struct nmt_plans *plans)
{
    apply(plans, false);
}

/* The path leads to a descriptor of `nmt run`. Once that has ended it may lead to anything, and it
 * is out of reach with another /proc, user or user namespace. The run's socket is not. */
static long open_plans(const char *path)
{
    struct stat status;
    if (NMT_SYSCALL(SYS_newfstatat, AT_FDCWD, path, &status) == 0 && S_ISREG(status.st_mode) &&
        status.st_size == sizeof(struct nmt_plans) && status.st_uid == NMT_SYSCALL(SYS_geteuid))
        return NMT_SYSCALL(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    const char *run = nmt_run_folder_name(nmt_os_getenv("NMT_DIR") ?: "");
    return run != NULL ? nmt_plans_from_run(run) : -1;
}

static bool read_plans(const char *path, struct nmt_plans *plans)
{
    const long file = open_plans(path);
    if (file < 0)
        return false;
    const long bytes = NMT_SYSCALL(SYS_pread64, file, plans, sizeof *plans, 0);
    NMT_SYSCALL(SYS_close, file);
    return bytes == sizeof *plans;
}

void nmt_plans_apply_at_start(void)
{
    const char *path = nmt_os_getenv(NMT_PLAN_VARIABLE);
    struct nmt_plans *plans = path != NULL ? nmt_os_map(sizeof *plans) : NULL;
    apply(plans != NULL && read_plans(path, plans) ? plans : NULL, true);
    if (plans != NULL)
        nmt_os_unmap(plans, sizeof *plans);
}
