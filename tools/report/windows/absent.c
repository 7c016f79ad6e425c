/* The answers for what only Linux has: /proc's pages, signals, forks, users' ids, cgroups, the
 * shim, and the commands that need those. */
#include "report/ledger/kept.h"
#include "report/ledger/reading.h"
#include "report/live/pages.h"
#include "report/live/shared.h"
#include "report/live/sizes.h"
#include "report/live/unseen.h"
#include "report/os.h"
#include "report/symbols/call_sites.h"
#include "report/symbols/image.h"
#include "report/tree/cgroup.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

/* NOLINTBEGIN(misc-unused-parameters) */
/* clang-format off */
const char *nmt_signal_name(int number) { return NULL; }

int nmt_proc_open_pagemap(pid_t live_thread) { return -1; }
bool nmt_proc_is_scan_copy(pid_t pid) { return false; }
bool nmt_proc_has_user(pid_t pid, uid_t user) { return true; }
uint64_t nmt_proc_stack_pointer(pid_t thread) { return 0; }
void nmt_proc_thread_name(pid_t pid, uint32_t tid, char name[NMT_THREAD_NAME_BYTES + 1]) {}

uint64_t nmt_pages_bytes(struct nmt_pages *pages, struct nmt_range range,
                         enum nmt_page_kind kind) { return 0; }
void nmt_find_shared_ranges(struct nmt_snapshot *snapshot, pid_t live_thread) {}
void nmt_count_live_sizes(struct nmt_snapshot *snapshot, pid_t pid) {}
void nmt_warn_of_unseen_memory(struct nmt_snapshot *snapshot, pid_t pid,
                               struct nmt_proc_memory before) {}

bool nmt_cgroup_find(const char *name, char folder[PATH_MAX]) { return false; }
void nmt_cgroup_each(const char *folder, void (*visit)(pid_t, void *), void *context) {}

bool nmt_kept_find(nmt_process_id id, struct nmt_kept *kept) { return false; }
size_t nmt_kept_count(void) { return 0; }

void nmt_read_embedded_allocators(struct nmt_reading *reading) {}
bool nmt_is_allocator_entry(const char *function) { return false; }

const struct nmt_call_decoder *const nmt_call_decoder = NULL;
struct nmt_code_file *nmt_image_code(struct nmt_image *image) { return NULL; }

const char *nmt_loader_root(struct nmt_loader loader, char path[PATH_MAX]) { return ""; }
void nmt_held_files_add(struct nmt_held_files *held, const struct nmt_file_identity *identity,
                        struct nmt_loader loader) {}
const char *nmt_held_files_path(struct nmt_held_files *held,
                                const struct nmt_file_identity *identity) { return NULL; }
void nmt_held_files_free(struct nmt_held_files *held) {}
/* clang-format on */
/* NOLINTEND(misc-unused-parameters) */
