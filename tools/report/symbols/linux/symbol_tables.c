#include "report/symbols/symbol_tables.h"

#include "base/compiler.h"
#include "report/symbols/names.h"

#include <gelf.h>
#include <string.h>

/* Of a function's aliases, people know the plainest: strdup, not __GI___strdup. */
static bool is_plainer(const char *name, const char *other)
{
    size_t underscores = strspn(name, "_"), other_underscores = strspn(other, "_");
    if (underscores != other_underscores)
        return underscores < other_underscores;
    return strcspn(name, "@") < strcspn(other, "@");
}

/* Whether two symbols at one address are different functions of the source. */
static bool differ(const char *symbol, const char *other)
{
    char *name = nmt_bare_name(symbol), *other_name = nmt_bare_name(other);
    const bool are_different = name != NULL && other_name != NULL && strcmp(name, other_name) != 0;
    free(name);
    free(other_name);
    return are_different;
}

/* A C library's aliases are weak, reserved or versioned. Any other name at the same address is that
 * of a function which the linker has folded into this one, since their code was equal. */
static void note_twin(struct nmt_place *place, const char *name, const GElf_Sym *symbol,
                      bool has_versions)
{
    if (GELF_ST_TYPE(symbol->st_info) != STT_FUNC ||
        !(nmt_is_mangled(name) ||
          (name[0] != '_' && GELF_ST_BIND(symbol->st_info) != STB_WEAK && !has_versions)))
        return;
    size_t count = 0;
    for (; count < NMT_COUNT_OF(place->twins) && place->twins[count] != NULL; count++)
        if (strcmp(place->twins[count], name) == 0 || !differ(place->twins[count], name))
            return;
    if (count == 0)
        place->twins_address = symbol->st_value;
    if (count < NMT_COUNT_OF(place->twins) && place->twins_address == symbol->st_value)
        place->twins[count] = name;
}

static bool defines_versions(Elf *elf)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section)) != NULL;)
        if (gelf_getshdr(section, &header) != NULL && header.sh_type == SHT_GNU_verdef)
            return true;
    return false;
}

static void scan_symbols(Elf *elf, Elf_Scn *table, size_t strings, bool has_versions,
                         struct nmt_place *places, size_t count)
{
    Elf_Data *data = elf_getdata(table, NULL);
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(data, i, &symbol) != NULL; i++) {
        int type = GELF_ST_TYPE(symbol.st_info);
        if (symbol.st_shndx == SHN_UNDEF ||
            (type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE))
            continue;
        for (size_t at = nmt_first_place(places, count, symbol.st_value);
             at < count && places[at].address - symbol.st_value < symbol.st_size; at++) {
            const char *name = elf_strptr(elf, strings, symbol.st_name);
            if (name == NULL || name[0] == '\0')
                break;
            if (places[at].symbol == NULL || is_plainer(name, places[at].symbol))
                places[at].symbol = name;
            note_twin(&places[at], name, &symbol, has_versions);
        }
    }
}

void nmt_elf_find_symbols(const struct nmt_elf_files *files, struct nmt_place *places, size_t count)
{
    Elf *const all[] = {files->binary, files->debug, files->embedded};
    const bool has_versions = files->binary == NULL || defines_versions(files->binary);
    for (size_t i = 0; i < NMT_COUNT_OF(all); i++) {
        for (Elf_Scn *section = NULL; (section = elf_nextscn(all[i], section)) != NULL;) {
            GElf_Shdr header;
            if (gelf_getshdr(section, &header) != NULL &&
                (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM))
                scan_symbols(all[i], section, header.sh_link, has_versions, places, count);
        }
    }
}
