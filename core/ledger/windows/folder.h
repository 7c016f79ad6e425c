/* The folder that holds ledgers. Paths are in UTF-8. */
#ifndef NMT_LEDGER_WINDOWS_FOLDER_H
#define NMT_LEDGER_WINDOWS_FOLDER_H

#include "ledger/names.h"
#include "os/windows/system.h"

#define NMT_FOLDER_PATH_BYTES (3 * NMT_WIDE_PATH_MAX)
/* Whoever opens a ledger must let all others do anything. */
#define NMT_SHARE_ALL (FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE)

/* %LOCALAPPDATA%\nmt. False if that variable is not set. */
bool nmt_folder_default(char path[NMT_FOLDER_PATH_BYTES]);

/* The room for what the call below returns. */
struct nmt_privacy {
    union {
        TOKEN_USER user;
        char room[sizeof(TOKEN_USER) + SECURITY_MAX_SID_SIZE];
    } owner;
    union {
        _Alignas(DWORD) ACL list;
        char room[sizeof(ACL) + sizeof(ACCESS_ALLOWED_ACE) + SECURITY_MAX_SID_SIZE];
    } access;
    SECURITY_DESCRIPTOR descriptor;
    SECURITY_ATTRIBUTES attributes;
};

/* Lets only the process's user into a new file, whatever its folder passes on. NULL on failure. */
SECURITY_ATTRIBUTES *nmt_private_to_user(struct nmt_privacy *room);

/* Its process holds a lock, on a byte that no file has, since a lock would keep readers out. */
bool nmt_ledger_mark_live(HANDLE file);
bool nmt_ledger_is_live(HANDLE file);

/* Also one that is still mapped. Its name may stay until that ends. */
void nmt_ledger_remove(const wchar_t *path);

/* Removes the ledgers of dead processes that are worth least: see worth.h. One thread at a time.
 * A run folder is left to its `nmt run`. */
void nmt_prune(const char *folder);

#endif
