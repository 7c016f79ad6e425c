/* Distributions add fields to the loader's structures, so offsets are found by what lies there. */
#include "os/linux/glibc/modules.h"

#include "base/compiler.h"
#include "os/linux/dynamic.h"
#include "os/linux/libc.h"
#include "os/linux/memory.h"

#include <pthread.h>

#define READS_LOADER __attribute__((no_sanitize("address", "thread")))

enum {
    LINK_MAP_BYTES = 1024,    /* at least */
    MOST_MODULES = 1 << 16,   /* bounds a walk through freed memory */
    FLAGS_FROM_HEADERS = 116, /* from l_phdr to the bit fields */
    IS_RELOCATED = 1 << 2,
};

/* _rtld_global begins with the namespaces. The number of those in use follows, then two or three
 * recursive locks, and then the number of modules that were ever loaded. */
struct namespace_head {
    const struct link_map *first;
    unsigned module_count;
};

/* Every thread that fills this in writes the same. */
static struct layout {
    _Atomic uintptr_t namespaces; /* 0 in a static program */
    _Atomic size_t namespace_bytes;
    const volatile uint64_t *_Atomic loads;
    _Atomic size_t range_offset; /* of l_map_start and l_map_end in a link map */
    const struct link_map *_Atomic loader;
    atomic_bool is_known;
} known_layout;

/* A static program that is not position-independent has no list until its constructors have run. */
static const struct link_map unlisted = {.l_name = ""};

static const struct link_map *executable(void)
{
    return _r_debug.r_map ?: &unlisted;
}

/* For the executable and the loader. The kernel maps those, and leaves holes between their segments
 * in which other modules may come to lie. */
static void visit_segments(const struct link_map *map, nmt_module_visitor *visit, void *context)
{
    const struct nmt_program_headers segments = nmt_program_headers_of(map);
    for (const Elf64_Phdr *segment = segments.first; segment != segments.end; segment++) {
        const uintptr_t start = map->l_addr + segment->p_vaddr;
        if (segment->p_type == PT_LOAD && segment->p_memsz != 0)
            visit(context, (struct nmt_range){start, start + segment->p_memsz}, map);
    }
}

static void raise_end(void *end, struct nmt_range range, const void *handle)
{
    (void)handle;
    *(uintptr_t *)end = NMT_MAX(*(uintptr_t *)end, range.end);
}

READS_LOADER static size_t find_range_offset(void)
{
    uintptr_t end = 0;
    visit_segments(executable(), raise_end, &end);
    for (size_t at = sizeof(struct link_map); at < LINK_MAP_BYTES; at += sizeof end)
        if (((const struct nmt_range *)((uintptr_t)executable() + at))->end == end)
            return at;
    return 0;
}

READS_LOADER static bool is_recursive_lock(const pthread_mutex_t *lock)
{
    return lock->__data.__kind == PTHREAD_MUTEX_RECURSIVE;
}

/* Each namespace has a recursive lock too, but never two side by side. */
READS_LOADER static void find_namespaces(struct layout *layout, const struct link_map *loader)
{
    const struct nmt_dynamic module = nmt_dynamic_of(loader);
    const Elf64_Sym *symbol = nmt_dynamic_symbol(&module, "_rtld_global");
    const size_t unit = NMT_GLIBC_NAMESPACES * sizeof(void *);
    for (size_t bytes = unit; symbol != NULL && bytes + 2 * unit < symbol->st_size; bytes += unit) {
        const uintptr_t state = loader->l_addr + symbol->st_value;
        const size_t *in_use = (const size_t *)(state + bytes);
        const pthread_mutex_t *locks = (const void *)(in_use + 1);
        if (*in_use - 1 >= NMT_GLIBC_NAMESPACES || !is_recursive_lock(&locks[0]) ||
            !is_recursive_lock(&locks[1]))
            continue;
        nmt_store(&layout->loads, (const void *)&locks[is_recursive_lock(&locks[2]) ? 3 : 2]);
        nmt_store(&layout->namespace_bytes, bytes / NMT_GLIBC_NAMESPACES);
        nmt_store(&layout->range_offset, find_range_offset());
        nmt_store(&layout->namespaces, nmt_load(&layout->range_offset) != 0 ? state : 0);
        return;
    }
}

/* All modules up to the loader came with the program, and stay. */
static NMT_COLD void survey(struct layout *layout)
{
    const struct link_map *map = _r_debug.r_ldbase != 0 ? executable()->l_next : NULL;
    while (map != NULL && map->l_addr != _r_debug.r_ldbase)
        map = map->l_next;
    nmt_store(&layout->loader, map);
    if (map != NULL)
        find_namespaces(layout, map);
    atomic_store_explicit(&layout->is_known, true, memory_order_release);
}

static struct layout *layout(void)
{
    if (!atomic_load_explicit(&known_layout.is_known, memory_order_acquire))
        survey(&known_layout);
    return &known_layout;
}

static const volatile struct namespace_head *namespace_head(size_t number)
{
    static const struct namespace_head none;
    const uintptr_t first = nmt_load(&layout()->namespaces);
    return first != 0 ? (const void *)(first + number * nmt_load(&known_layout.namespace_bytes))
                      : &none;
}

READS_LOADER const struct link_map *nmt_glibc_namespace(size_t number)
{
    return namespace_head(number)->first;
}

/* dlclose() lowers a count after it has unlinked a map, and before it frees that. */
READS_LOADER static uint64_t version(void)
{
    if (nmt_load(&layout()->namespaces) == 0)
        return 0;
    nmt_acquire_fence(); /* after what the caller has read of the list */
    const size_t in_use = *(const volatile size_t *)namespace_head(NMT_GLIBC_NAMESPACES);
    uint32_t module_count = 0;
    for (size_t i = 0; i < in_use; i++)
        module_count += namespace_head(i)->module_count;
    nmt_acquire_fence(); /* the loads only rise, so they come last */
    return *nmt_load(&known_layout.loads) << 32 | module_count;
}

struct link {
    const struct link_map *next;
    struct nmt_range range;
};

/* dlclose() may free the map at any moment, and the allocator unmap it. */
static bool read_link(const struct link_map *map, struct link *link)
{
    const void *range = (const void *)((uintptr_t)map + nmt_load(&known_layout.range_offset));
    return nmt_copy_unstable(&link->next, &map->l_next, sizeof(void *)) &&
           nmt_copy_unstable(&link->range, range, sizeof link->range);
}

static bool follows(const struct link_map *map, const struct link_map *previous, size_t namespace)
{
    struct link link;
    return previous == NULL ? nmt_glibc_namespace(namespace) == map
                            : read_link(previous, &link) && link.next == map;
}

/* After a change, a map counts only if it was still linked once it had been read. To start again
 * at every change would starve a long walk beside a thread that keeps loading. */
static bool visit_modules(nmt_module_visitor *visit, void *context)
{
    const uint64_t first_version = version();
    visit_segments(executable(), visit, context);
    size_t count = 0;
    for (size_t namespace = 0; namespace < NMT_GLIBC_NAMESPACES; namespace ++) {
        const struct link_map *previous = NULL, *map = nmt_glibc_namespace(namespace);
        for (struct link link; map != NULL; previous = map, map = link.next) {
            const bool is_read = ++count < MOST_MODULES && read_link(map, &link);
            if (version() != first_version && !(is_read && follows(map, previous, namespace)))
                return false;
            if (!is_read)
                break;
            if (map == nmt_load(&known_layout.loader))
                visit_segments(map, visit, context);
            else if (map != executable() && link.range.start < link.range.end)
                visit(context, link.range, map);
        }
    }
    return true;
}

const struct nmt_module_list nmt_glibc_modules = {version, visit_modules};

READS_LOADER const struct link_map *nmt_glibc_link_map_at(const void *address)
{
    const struct link_map *map = nmt_module_table_find(&nmt_glibc_modules, (uintptr_t)address);
    if (map == NULL)
        return NULL;
    if (map == &unlisted || map == executable())
        return executable();
    const volatile uint8_t *flags =
        (const uint8_t *)map + nmt_link_map_headers_offset() + FLAGS_FROM_HEADERS;
    return *flags & IS_RELOCATED ? map : NULL;
}
