#include "report/format/known_wrappers.h"

#include "report/files.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

/* Each list holds shell patterns, and ends with NULL. Functions are compared without their leading
 * underscores. */
/* clang-format off */
static const char *const known_allocators[] = {
#include "report/format/known_allocators.def"
    NULL};
static const char *const standard_functions[] = {
    "malloc", "calloc", "realloc", "reallocarray", "libc_reallocarray", "strdup", "strndup",
    "wcsdup", "asprintf", "asprintf_chk", "vasprintf", "vasprintf_chk", "vasprintf_internal",
    "cxa_allocate_exception", "operator new*", "std::*", "gnu_cxx::*", NULL};
static const char *const rust_functions[] = {
    "rust_alloc*", "rust_realloc", "rdl_*", "rg_alloc*", "rg_realloc", "rustc::*", NULL};
static const char *const rust_crates[] = {"std::*", "alloc::*", "core::*", "hashbrown::*", NULL};
static const char *const rust_blanket_traits[] = {
    "alloc::*", "core::convert::Into<*", "core::clone::CloneToUninit*", "core::ops::function::*",
    "core::iter::traits::iterator::Iterator>::collect*", NULL};
static const char *const standard_folders[] = {
    "/include/c++/", "library/std/src/", "library/alloc/src/", "library/core/src/", "/hashbrown-",
    NULL};
static const char *const start_up_functions[] = {
    "libc_start_main", "libc_start_main_impl", "libc_start_call_main", "start_thread", "clone",
    "clone3", "RtlUserThreadStart", "BaseThreadInitThunk", "tmainCRTStartup", "mainCRTStartup",
    "wmainCRTStartup", "WinMainCRTStartup", "scrt_common_main*", "invoke_main", NULL};
static const char *const malloc_words[] = {
    "malloc", "calloc", "realloc", "zalloc", "strdup", "strndup", "memalign", "mem_alloc", NULL};
static const char *const runtime_libraries[] = {
    "libc.so*", "ld-linux*", "ld-musl*", "libstdc++.so*", "libc++.so*", "ntdll.dll",
    "kernel32.dll", "KERNEL32.DLL", NULL};
/* clang-format on */

/* fnmatch() is slow, and the letters before the first wildcard rule out nearly every pair. */
static bool matches(const char *name, const char *pattern)
{
    for (; *pattern == *name && *name != '\0' && *name != '*'; name++)
        pattern++;
    return *pattern == '*' ? pattern[1] == '\0' || fnmatch(pattern, name, 0) == 0
                           : *pattern == *name;
}

static bool matches_one_of(const char *name, const char *const *patterns)
{
    while (*patterns != NULL && !matches(name, *patterns))
        patterns++;
    return *patterns != NULL;
}

static bool holds_one_of(const char *text, const char *const *words)
{
    while (*words != NULL && strcasestr(text, *words) == NULL)
        words++;
    return *words != NULL;
}

static const char *bare_name(const struct nmt_frame *frame)
{
    const char *name = frame->function + strspn(frame->function, "_");
    if (nmt_has_prefix(name, "GI_")) /* glibc's internal aliases */
        name += strlen("GI") + strspn(name + strlen("GI"), "_");
    return name;
}

/* Whether a method, "<Type as Trait>::f" or "<Type>::f", is the standard library's own. It is if
 * every path in Type and Trait leads there, or if Trait is one that the library implements for all
 * types. Primitive types and type parameters have no path. Generic arguments do not count, since
 * Vec<Mine> has the same code as any Vec. */
static bool is_standard_method(const char *name)
{
    bool is_standard = true;
    size_t depth = 1;
    for (const char *at = name + 1; *at != '\0' && depth > 0; at++) {
        depth += (*at == '<') - (*at == '>' && at[-1] != '-');
        if (depth != 1 || !(isalpha((unsigned char)*at) || *at == '_'))
            continue;
        if (nmt_has_prefix(at, "as ") && matches_one_of(at + strlen("as "), rust_blanket_traits))
            return true;
        const size_t length = strcspn(at, " <>()[],;");
        if (at[-1] != ':' && memchr(at, ':', length) != NULL) /* the start of a path */
            is_standard &= matches_one_of(at, rust_crates);
        at += length - 1;
    }
    return is_standard && depth == 0;
}

bool nmt_frame_is_standard(const struct nmt_frame *frame)
{
    const char *name = bare_name(frame);
    if (matches_one_of(name, standard_functions) || holds_one_of(frame->file, standard_folders))
        return true;
    /* A C++ program may well have a namespace called core or alloc. */
    if (*frame->file != '\0' && !nmt_has_suffix(frame->file, ".rs"))
        return false;
    /* A method's name cannot tell whose `impl From<Mine> for String` it is, but its file can. */
    if (*name == '<')
        return (*frame->file == '\0' || nmt_has_prefix(frame->file, "/rustc/")) &&
               is_standard_method(name);
    return matches_one_of(name, rust_functions) || matches_one_of(name, rust_crates);
}

bool nmt_frame_is_known_allocator(const struct nmt_frame *frame)
{
    return matches_one_of(bare_name(frame), known_allocators);
}

bool nmt_frame_is_start_up(const struct nmt_frame *frame)
{
    return matches_one_of(bare_name(frame), start_up_functions) ||
           strcmp(frame->function, "_start") == 0;
}

bool nmt_frame_is_like_malloc(const struct nmt_frame *frame)
{
    const char *last = strrchr(frame->function, ':');
    return holds_one_of(last != NULL ? last : frame->function, malloc_words);
}

bool nmt_frame_is_in_runtime(const struct nmt_frame *frame)
{
    return matches_one_of(basename(frame->module), runtime_libraries);
}
