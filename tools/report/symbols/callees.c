/* If a call's destination is not the function of the next frame inwards, then the destination ran
 * and has left by a jump. That much costs one decoded instruction for each address. Only then is
 * the destination decoded, to find the jump and to follow it further. */
#include "report/symbols/callees.h"

#include "base/compiler.h"
#include "report/symbols/call_sites.h"

#include <stdlib.h>
#include <string.h>

struct module {
    const struct nmt_module *record;
    struct nmt_code_file *file;
};

struct function {
    const struct module *module; /* NULL if it is not known */
    uint64_t address;
};

/* Where a call or jump leads. If nothing is set, that is not certain. */
struct callee {
    struct function function;
    const char *absent_import; /* defined by no module that has frames, so it has none itself */
};

struct call {
    struct function caller;
    struct callee callee;
    bool is_traced; /* the links are set */
    uint8_t link_count;
    uint32_t first_link;
};

/* A function that runs after the call and then jumps away, unless it calls the next frame. */
struct link {
    struct function function;
    struct nmt_lost_frame frame;
};

struct nmt_callees {
    const struct nmt_return *returns;
    struct call *calls; /* parallel to returns */
    NMT_ARRAY(struct module) modules;
    NMT_ARRAY(struct link) links;
};

static bool is_same(struct function a, struct function b)
{
    return a.module == b.module && a.address == b.address;
}

static uint64_t file_address(const struct module *module, uint32_t code)
{
    return module->record->file_address + (code - module->record->first_code);
}

static uint32_t code_of(const struct module *module, uint64_t address)
{
    uint64_t offset = address - module->record->file_address;
    return offset < module->record->code_bytes ? module->record->first_code + (uint32_t)offset : 0;
}

/* The hooks stand in for these, so they have no frame to lose. */
static bool is_hooked(const char *name)
{
    static const char *const names[] = {
        "malloc",   "calloc",        "realloc",        "posix_memalign", "aligned_alloc",
        "memalign", "valloc",        "pvalloc",        "mallocx",        "rallocx",
        "xallocx",  "reallocarray",  "mmap",           "mmap64",         "mremap",
        "mprotect", "pkey_mprotect", "pthread_create", "thrd_create"};
    static const char *const prefixes[] = {"_Znw", "_Zna", "nmt_", "mi_", "tc_", "__libc_"};
    for (size_t i = 0; i < NMT_COUNT_OF(names); i++)
        if (strcmp(name, names[i]) == 0)
            return true;
    for (size_t i = 0; i < NMT_COUNT_OF(prefixes); i++)
        if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    return false;
}

static struct callee locate(const struct nmt_callees *callees, const struct module *from,
                            struct nmt_destination destination)
{
    if (destination.import == NULL)
        return (struct callee){
            .function = {destination.address ? from : NULL, destination.address}};
    if (is_hooked(destination.import))
        return (struct callee){0};
    struct nmt_symbol_name name = nmt_call_decoder->name_of(destination.import);
    struct function found = {0};
    NMT_EACH (module, callees->modules) {
        uint64_t address = nmt_call_decoder->find_export(module->file, name);
        if (address == NMT_AMBIGUOUS_EXPORT || (address != 0 && found.module != NULL))
            return (struct callee){0};
        if (address != 0)
            found = (struct function){module, address};
    }
    return (struct callee){found, found.module == NULL ? destination.import : NULL};
}

static void decode_calls(struct nmt_callees *callees, size_t count)
{
    size_t row = 0;
    NMT_EACH (module, callees->modules) {
        const struct nmt_module *record = module->record;
        while (row < count && callees->returns[row].code < record->first_code)
            row++;
        for (; row < count && callees->returns[row].code - record->first_code < record->code_bytes;
             row++) {
            struct nmt_call_site site = nmt_call_decoder->call_site(
                module->file, file_address(module, callees->returns[row].code));
            callees->calls[row] = (struct call){.caller = {module, site.function},
                                                .callee = locate(callees, module, site.callee)};
        }
    }
}

static bool open_modules(struct nmt_callees *callees, struct nmt_symbols *symbols,
                         const struct nmt_naming *naming)
{
    NMT_EACH (named, naming->modules) {
        struct module module = {named->record, nmt_symbols_code_file(symbols, named)};
        if (module.file != NULL && !nmt_array_push(&callees->modules, module))
            return false;
    }
    return true;
}

struct nmt_callees *nmt_callees_new(struct nmt_symbols *symbols, const struct nmt_naming *naming)
{
    struct nmt_callees *callees = nmt_call_decoder != NULL ? calloc(1, sizeof *callees) : NULL;
    if (callees == NULL)
        return NULL;
    callees->returns = naming->returns.at;
    callees->calls = calloc(naming->returns.count + 1, sizeof *callees->calls);
    if (callees->calls == NULL || !open_modules(callees, symbols, naming)) {
        nmt_callees_free(callees);
        return NULL;
    }
    decode_calls(callees, naming->returns.count);
    return callees;
}

void nmt_callees_free(struct nmt_callees *callees)
{
    if (callees == NULL)
        return;
    free(callees->modules.at);
    free(callees->links.at);
    free(callees->calls);
    free(callees);
}

/* Describes *callee, and moves it on to where it jumps. False if it cannot have left by a jump. */
static bool follow(const struct nmt_callees *callees, struct callee *callee, struct link *link)
{
    struct function function = callee->function;
    *link = (struct link){function, {.import = callee->absent_import}};
    *callee = (struct callee){0};
    if (function.module == NULL)
        return link->frame.import != NULL;
    struct nmt_tail_calls jumps =
        nmt_call_decoder->tail_calls(function.module->file, function.address);
    if (jumps.count == NMT_NO_JUMP)
        return false;
    link->frame.is_at_jump = jumps.count == NMT_ONE_JUMP;
    link->frame.code =
        code_of(function.module, link->frame.is_at_jump ? jumps.first_end : function.address + 1);
    if (jumps.all_alike)
        *callee = locate(callees, function.module, jumps.first);
    return link->frame.code != 0;
}

static void trace(struct nmt_callees *callees, struct call *call)
{
    call->is_traced = true;
    call->first_link = (uint32_t)callees->links.count;
    struct callee callee = call->callee;
    struct link link;
    while (call->link_count < NMT_MAX_LOST_FRAMES && follow(callees, &callee, &link) &&
           nmt_array_push(&callees->links, link))
        call->link_count++;
}

size_t nmt_callees_between(struct nmt_callees *callees, const struct nmt_return *outer,
                           const struct nmt_return *inner,
                           struct nmt_lost_frame lost[NMT_MAX_LOST_FRAMES])
{
    struct call *call = &callees->calls[outer - callees->returns];
    struct function reached = {.address = UINT64_MAX};
    if (inner != NULL)
        reached = callees->calls[inner - callees->returns].caller;
    if ((call->callee.function.module == NULL && call->callee.absent_import == NULL) ||
        reached.address == 0 || is_same(call->callee.function, reached))
        return 0;
    if (!call->is_traced)
        trace(callees, call);
    size_t count = 0;
    for (; count < call->link_count; count++) {
        const struct link *link = &callees->links.at[call->first_link + count];
        if (is_same(link->function, reached))
            break;
        lost[count] = link->frame;
    }
    return count;
}
