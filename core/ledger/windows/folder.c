#include "ledger/windows/folder.h"

#include "ledger/worth.h"

#include <string.h>

#define NS_PER_MS 1000000

bool nmt_folder_default(char path[NMT_FOLDER_PATH_BYTES])
{
    static const char name[] = "\\nmt";
    const char *parent = nmt_os_getenv("LOCALAPPDATA");
    const size_t length = parent != NULL ? strlen(parent) : 0;
    if (length == 0 || length + sizeof name > NMT_FOLDER_PATH_BYTES)
        return false;
    memcpy(path, parent, length + 1);
    memcpy(path + length, name, sizeof name);
    return true;
}

SECURITY_ATTRIBUTES *nmt_private_to_user(struct nmt_privacy *room)
{
    room->attributes = (SECURITY_ATTRIBUTES){sizeof room->attributes, &room->descriptor, FALSE};
    HANDLE token;
    if (!OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &token))
        return NULL;
    const bool is_made =
        GetTokenInformation(token, TokenUser, &room->owner, sizeof room->owner, &(DWORD){0}) &&
        InitializeAcl(&room->access.list, sizeof room->access, ACL_REVISION) &&
        AddAccessAllowedAce(&room->access.list, ACL_REVISION, FILE_ALL_ACCESS,
                            room->owner.user.User.Sid) &&
        InitializeSecurityDescriptor(&room->descriptor, SECURITY_DESCRIPTOR_REVISION) &&
        SetSecurityDescriptorDacl(&room->descriptor, TRUE, &room->access.list, FALSE) &&
        SetSecurityDescriptorControl(&room->descriptor, SE_DACL_PROTECTED, SE_DACL_PROTECTED);
    CloseHandle(token);
    return is_made ? &room->attributes : NULL;
}

static bool lock(HANDLE file, DWORD flags)
{
    return LockFileEx(file, flags, 0, 1, 0, &(OVERLAPPED){.OffsetHigh = INT32_MAX});
}

/* It waits only for a reader's test. */
bool nmt_ledger_mark_live(HANDLE file)
{
    return lock(file, LOCKFILE_EXCLUSIVE_LOCK);
}

bool nmt_ledger_is_live(HANDLE file)
{
    if (!lock(file, LOCKFILE_FAIL_IMMEDIATELY))
        return true;
    UnlockFileEx(file, 0, 1, 0, &(OVERLAPPED){.OffsetHigh = INT32_MAX});
    return false;
}

static HANDLE open_existing(const wchar_t *path, DWORD access, DWORD flags)
{
    return CreateFileW(path, access, NMT_SHARE_ALL, NULL, OPEN_EXISTING,
                       flags | FILE_FLAG_OPEN_REPARSE_POINT, NULL);
}

/* DeleteFile() refuses a file that is mapped. */
void nmt_ledger_remove(const wchar_t *path)
{
    HANDLE file = open_existing(path, DELETE, FILE_FLAG_DELETE_ON_CLOSE);
    if (file != INVALID_HANDLE_VALUE)
        CloseHandle(file);
}

/* Too much for the stack of a fiber. */
static struct pruning {
    struct nmt_survivors survivors;
    bool is_ranked; /* the first pass is over */
    wchar_t path[NMT_WIDE_PATH_MAX + MAX_PATH];
    WIN32_FIND_DATAW entry;
    struct nmt_dead_file dead;
} pruning;

/* Nothing records when a process died, so each pass stamps the files of those that live. */
static uint64_t rank_of(HANDLE file)
{
    struct nmt_dead_file *dead = &pruning.dead;
    BY_HANDLE_FILE_INFORMATION facts;
    FILETIME now;
    GetSystemTimeAsFileTime(&now);
    if (nmt_ledger_is_live(file)) {
        SetFileTime(file, NULL, NULL, &now);
        return NMT_KEEP;
    }
    memset(&dead->header, 0, sizeof dead->header);
    if (!ReadFile(file, &dead->header, sizeof dead->header, &(DWORD){0}, NULL) ||
        !GetFileInformationByHandle(file, &facts))
        return NMT_KEEP;
    dead->last_alive_ms = dead->found_dead_ms =
        (int64_t)(nmt_unix_ns_of(facts.ftLastWriteTime) / NS_PER_MS);
    dead->number = facts.nFileIndexLow;
    return nmt_dead_rank(dead);
}

static void visit_ledger(void)
{
    HANDLE file = open_existing(pruning.path, GENERIC_READ | FILE_WRITE_ATTRIBUTES, 0);
    if (file == INVALID_HANDLE_VALUE)
        return;
    const uint64_t rank = rank_of(file);
    LARGE_INTEGER size = {0};
    GetFileSizeEx(file, &size);
    CloseHandle(file);
    if (rank > NMT_REMOVE && !pruning.is_ranked)
        nmt_survivors_enter(&pruning.survivors, rank, size.QuadPart);
    else if (rank == NMT_REMOVE ||
             (rank != NMT_KEEP && !nmt_survivors_has(&pruning.survivors, rank) &&
              pruning.dead.last_alive_ms < pruning.dead.now_ms)) /* or it died since the first */
        nmt_ledger_remove(pruning.path);
}

/* name is where that of a file goes in the path. */
static void visit_folder(wchar_t *name)
{
    memcpy(name, L"*", sizeof L"*");
    HANDLE search = FindFirstFileW(pruning.path, &pruning.entry);
    if (search == INVALID_HANDLE_VALUE)
        return;
    do {
        char text[NMT_NAME_ROOM_BYTES];
        const size_t length = wcslen(pruning.entry.cFileName);
        text[nmt_narrow(text, sizeof text - 1, pruning.entry.cFileName, length)] = '\0';
        memcpy(name, pruning.entry.cFileName, (length + 1) * sizeof *name);
        if (length < sizeof text && nmt_is_ledger_name(text))
            visit_ledger();
    } while (FindNextFileW(search, &pruning.entry));
    FindClose(search);
}

void nmt_prune(const char *folder)
{
    memset(&pruning, 0, sizeof pruning);
    pruning.dead.now_ms = (int64_t)(nmt_os_unix_ns() / NS_PER_MS);
    if (nmt_run_folder_name(folder) != NULL || !nmt_widen(pruning.path, folder))
        return;
    wchar_t *name = pruning.path + wcslen(pruning.path);
    *name++ = L'\\';
    visit_folder(name);
    pruning.is_ranked = true;
    if (nmt_survivors_trim(&pruning.survivors, NMT_MAX_DEAD_BYTES))
        visit_folder(name);
}
