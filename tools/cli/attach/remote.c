#include "attach/remote.h"

#include "attach/container.h"
#include "base/compiler.h"
#include "os/linux/libc.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#define CALL_LIMIT_NS (10 * NMT_NS_PER_SECOND)

/* Mapped in the process for the calls, since the thread's own stack may be nearly full. */
struct scratch {
    char stack[512 * 1024];
    char shim_path[PATH_MAX];
    char control_name[32];
    struct nmt_control request;
};

struct visit {
    struct nmt_borrowed *thread;
    const struct remote_functions *functions;
    const struct remote_files *files;
    struct nmt_patches *patches;
    uint64_t scratch;
    int lost; /* the errno with which we lost hold of the thread; no call is made after that */
};

#define IN_SCRATCH(visit, member) ((visit)->scratch + offsetof(struct scratch, member))
#define CALL(visit, address, ...)                                                                  \
    call(visit, (struct nmt_remote_call){.function = (address), .arguments = {__VA_ARGS__}})

static uint64_t call(struct visit *visit, struct nmt_remote_call remote)
{
    remote.open_signal = visit->functions->setuid_signal;
    remote.stack_top = visit->scratch != 0 ? IN_SCRATCH(visit, shim_path) : 0;
    if (!visit->lost &&
        !nmt_borrow_call(visit->thread, &remote, nmt_borrow_now_ns() + CALL_LIMIT_NS))
        visit->lost = errno;
    return remote.result;
}

struct remote_functions remote_functions_of(const struct image *image)
{
    /* Without libdl, which few programs load, an older libc has only its own way to the loader. */
    const bool is_split = image->has_split_libc;
    return (struct remote_functions){
        .mmap = image_symbol(image->libc, "mmap").address,
        .munmap = image_symbol(image->libc, "munmap").address,
        .errno_location = image_symbol(image->libc, "__errno_location").address,
        .dlopen = image_symbol(image->libc, is_split ? "__libc_dlopen_mode" : "dlopen").address,
        .dlsym = image_symbol(image->libc, is_split ? "__libc_dlsym" : "dlsym").address,
        .dlerror = image_symbol(image->libc, "dlerror").address,
        .setuid_signal = image->is_musl ? NMT_MUSL_SETUID_SIGNAL : NMT_GLIBC_SETUID_SIGNAL,
        .control = image_symbol(image->nmt, NMT_CONTROL_NAME).address,
    };
}

/* dlerror() is called twice, since only the second call frees the first one's text. */
static bool fail_with_dlerror(struct visit *visit, struct nmt_error *error)
{
    if (visit->functions->dlerror == 0)
        return nmt_fail(error, "cannot load nmt, which needs libpthread.so.0 and libdl.so.2 there; "
                               "its glibc gives no reason");
    char text[512] = "";
    uint64_t address = CALL(visit, visit->functions->dlerror, 0);
    for (size_t i = 0; i < sizeof text - 1 && (i == 0 || text[i - 1] != '\0'); i++)
        nmt_borrow_read(visit->thread, address + i, &text[i], 1);
    CALL(visit, visit->functions->dlerror, 0);
    return nmt_fail(error, "cannot load nmt: %s", text);
}

/* Global, so that modules which are loaded later find the shim and announce themselves. */
static uint64_t open_shim(struct visit *visit, nmt_system_call_watcher *watcher)
{
    struct container_delivery delivery = {visit->files->pid, .path = visit->files->shim_path};
    return call(visit,
                (struct nmt_remote_call){visit->functions->dlopen,
                                         {IN_SCRATCH(visit, shim_path), RTLD_NOW | RTLD_GLOBAL},
                                         .watcher = watcher,
                                         .context = &delivery});
}

/* Returns the address of the shim's entry, or 0. A process that sees our file may still not be
 * allowed to read or map it. */
static uint64_t load_shim(struct visit *visit)
{
    const char *path = visit->files->shim_path;
    nmt_borrow_write(visit->thread, IN_SCRATCH(visit, shim_path), path, strlen(path));
    nmt_borrow_write(visit->thread, IN_SCRATCH(visit, control_name), NMT_CONTROL_NAME,
                     sizeof NMT_CONTROL_NAME);
    uint64_t handle = (visit->files->shares_shim ? open_shim(visit, NULL) : 0)
                          ?: open_shim(visit, container_supply_shim);
    return handle ? CALL(visit, visit->functions->dlsym, handle, IN_SCRATCH(visit, control_name))
                  : 0;
}

static void read_patches(const struct visit *visit)
{
    struct nmt_patches *patches = visit->patches;
    uint64_t address;
    if (!nmt_borrow_read(visit->thread, IN_SCRATCH(visit, request.patches), &address,
                         sizeof address) ||
        !nmt_borrow_read(visit->thread, address, patches, sizeof *patches) ||
        patches->count > NMT_COUNT_OF(patches->at))
        patches->count = 0;
}

static bool submit(struct visit *visit, const struct nmt_control *request, struct nmt_error *error)
{
    static const char *const refusals[] = {
        [NMT_CONTROL_OTHER_VERSION] = "holds another version of nmt",
        [NMT_CONTROL_ALREADY_TRACKED] = "is already tracked",
        [NMT_CONTROL_NOT_ATTACHED] = "is not attached to",
        [NMT_CONTROL_TRACKED_FROM_START] =
            "has had nmt from its start, so its tracking cannot be turned on or off",
        [NMT_CONTROL_BUSY] = "is busy inside nmt just now: try again",
        [NMT_CONTROL_NO_MEMORY] = "has no memory left for nmt",
        [NMT_CONTROL_NO_LEDGER] =
            "cannot create its ledger: set NMT_DIR to a folder that it may write to",
    };
    uint64_t control = visit->functions->control ?: load_shim(visit);
    if (control == 0)
        return fail_with_dlerror(visit, error);
    nmt_borrow_write(visit->thread, IN_SCRATCH(visit, request), request, sizeof *request);
    struct container_delivery delivery = {visit->files->pid, .path = visit->files->folder};
    uint32_t answer = (uint32_t)call(
        visit,
        (struct nmt_remote_call){control,
                                 {IN_SCRATCH(visit, request)},
                                 .watcher = request->grants_ledger ? container_supply_ledger : NULL,
                                 .context = &delivery});
    if (answer == NMT_CONTROL_DONE)
        read_patches(visit);
    return answer == NMT_CONTROL_DONE ||
           nmt_fail(error, "%s",
                    refusals[answer < NMT_CONTROL_ANSWERS ? answer : NMT_CONTROL_OTHER_VERSION]);
}

static bool submit_on_scratch(struct visit *visit, const struct nmt_control *request,
                              struct nmt_error *error)
{
    uint64_t scratch = CALL(visit, visit->functions->mmap, 0, sizeof(struct scratch),
                            PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, (uint64_t)-1, 0);
    if (scratch == (uint64_t)MAP_FAILED)
        return nmt_fail(error, "cannot map any more memory");
    visit->scratch = scratch;
    bool done = submit(visit, request, error);
    visit->scratch = 0;
    CALL(visit, visit->functions->munmap, scratch, sizeof(struct scratch));
    return done;
}

bool remote_deliver(struct nmt_borrowed *thread, const struct remote_functions *functions,
                    const struct remote_files *files, const struct nmt_control *request,
                    struct nmt_patches *patches, struct nmt_error *error)
{
    struct visit visit = {
        .thread = thread, .functions = functions, .files = files, .patches = patches};
    int thread_errno = 0;
    uint64_t errno_address = CALL(&visit, functions->errno_location, 0);
    nmt_borrow_read(thread, errno_address, &thread_errno, sizeof thread_errno);
    bool done = submit_on_scratch(&visit, request, error);
    if (visit.lost == ETIMEDOUT)
        return nmt_fail(error, "did not answer in time; its thread will finish the step and go on");
    if (visit.lost)
        return nmt_fail(error, "ended or ran another program meanwhile");
    nmt_borrow_write(thread, errno_address, &thread_errno, sizeof thread_errno);
    return done;
}
