/* This process's ledger file, which it keeps through mappings alone. Each OS has its own, with the
 * guarantees of os.h. Unless a function says otherwise, one thread at a time may call it. */
#ifndef NMT_LEDGER_FILE_H
#define NMT_LEDGER_FILE_H

#include "ledger/layout.h"

/* Makes the file in the folder, or the user's default one for NULL. It is marked as live until the
 * process ends or calls exec. Its size is at first size_bytes, which takes no storage.
 * If the folder is out of reach, the `nmt` command may supply the file. What the process could not
 * find out about itself is completed in the header. */
bool nmt_file_create(const char *folder, struct nmt_ledger_header *header, uint64_t size_bytes);
/* Whether the `nmt attach` that is tracing us supplies the next file. If so, children get none. */
void nmt_file_expect_from_tracer(bool expects);
/* Maps the start of the file, with storage for its first page alone. */
bool nmt_file_map_start(void *window, size_t bytes);
/* Ends what nmt_file_create() began. From then on the file grows without a descriptor, or, if it is
 * not used, is empty. */
void nmt_file_close(bool is_used);
void nmt_file_remove(void);
/* In a child: the file is its parent's. */
void nmt_file_forget(void);
/* In a child, on a system that may have let it inherit what shows that its parent lives. */
void nmt_file_drop_inherited_lock(void);

/* Any thread, lock-free: takes room for the bytes of the file up to end_offset from what the folder
 * has for ledgers. */
bool nmt_file_take_room(uint64_t end_offset, size_t bytes, bool is_detail);
void nmt_file_give_back_room(size_t bytes);

/* Any thread, lock-free: replaces pages of ours by pages of the file that have storage.
 * previous_page maps the page of the file before offset. On failure nothing changes, except that
 * before nmt_file_close() the pages are not to be written. */
bool nmt_file_map(uint64_t offset, void *previous_page, void *window, size_t bytes);

/* Puts private memory in the place of windows, if it can. */
bool nmt_file_unmap(void *window, size_t bytes);
/* Only with an NMT_OS_WINDOW_DISTANCE. Any thread, lock-free: makes nmt_os_window_bytes() writable,
 * with private memory unless there is a window. */
bool nmt_file_plug(void *window);

/* If `nmt run` collects the ledgers in the folder, waits, for a bounded time, until that has read
 * this process's memory. In a full folder nmt_file_create() waits likewise, for room. */
void nmt_file_await_reading(void);
/* The same with more patience: `nmt run --leaks` may have others to scan first. */
void nmt_file_await_scan(void);

#endif
