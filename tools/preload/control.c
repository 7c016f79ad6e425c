/* The shim's side of `nmt attach` and `nmt detach`. It is never unloaded, since the program may
 * have copied a hook's address; while tracking is off, the hooks only forward. */
#include "control.h"

#include "api/lifecycle.h"
#include "api/reset.h"
#include "embedded/apply.h"
#include "imports.h"
#include "ledger/file.h"
#include "ledger/mirror.h"
#include "ledger/notes.h"
#include "lookup.h"

static void set_level(nmt_level level)
{
    atomic_store(&nmt_has_shut_down, false);
    nmt_mirror_store(&nmt_header()->level, level);
    nmt_generation_advance();
}

/* `nmt attach` has seen each thread outside nmt since the last detach, so no operation is left
 * over. The level comes last, so that no block is counted whose free would still pass the hooks by.
 */
static enum nmt_control_answer attach(const struct nmt_control *request)
{
    /* Without a ledger it can still be read, but a folder that was asked for must work. */
    nmt_file_expect_from_tracer(request->grants_ledger != 0);
    bool has_ledger = nmt_publish_in(request->folder);
    if (!has_ledger && request->folder[0] != '\0' && request->grants_ledger == 0)
        return NMT_CONTROL_NO_LEDGER;
    if (!nmt_reset_if_idle())
        return NMT_CONTROL_BUSY;
    atomic_store(&nmt_is_detached, false);
    nmt_mirror_store(&nmt_header()->is_kept, true);
    nmt_imports_redirect(NMT_REDIRECT_ALL);
    nmt_plans_prepare(&request->plans);
    nmt_note_flag(NMT_LEDGER_ATTACHED);
    nmt_mirror_store(&nmt_header()->started_unix_ns, nmt_os_unix_ns());
    nmt_mirror_store(&nmt_header()->depth, request->depth);
    set_level((nmt_level)request->level);
    return NMT_CONTROL_DONE;
}

static enum nmt_control_answer detach(void)
{
    set_level(NMT_LEVEL_OFF);
    nmt_imports_redirect(NMT_REDIRECT_NONE);
    atomic_store(&nmt_is_detached, true);
    return NMT_CONTROL_DONE;
}

static enum nmt_control_answer serve(const struct nmt_control *request)
{
    if (nmt_phase() == NMT_PHASE_STARTING) /* in a fork child, and perhaps beneath this very call */
        return NMT_CONTROL_BUSY;
    if (!nmt_start())
        return NMT_CONTROL_NO_MEMORY;
    bool is_attached = nmt_current_level() != NMT_LEVEL_OFF;
    if (request->action == NMT_CONTROL_ATTACH)
        return is_attached ? NMT_CONTROL_ALREADY_TRACKED : attach(request);
    if (!is_attached)
        return NMT_CONTROL_NOT_ATTACHED;
    if (request->action == NMT_CONTROL_DETACH)
        return detach();
    nmt_plans_prepare(&request->plans);
    return NMT_CONTROL_DONE;
}

NMT_HOOK enum nmt_control_answer nmt_control(struct nmt_control *request)
{
    static _Atomic uint32_t serving_process; /* a child must not inherit a request in progress */
    if (request->version != NMT_CONTROL_VERSION)
        return NMT_CONTROL_OTHER_VERSION;
    request->patches = (uintptr_t)&nmt_patches;
    if (nmt_is_interposing() && request->action != NMT_CONTROL_FOLLOW)
        return NMT_CONTROL_TRACKED_FROM_START;
    uint32_t process = nmt_os_process_id();
    if (atomic_exchange(&serving_process, process) == process)
        return NMT_CONTROL_BUSY;
    enum nmt_control_answer answer = serve(request);
    atomic_store(&serving_process, 0);
    return answer;
}
