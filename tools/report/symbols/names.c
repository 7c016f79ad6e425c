#include "report/symbols/names.h"

#include "base/compiler.h"
#include "report/files.h"
#include "report/symbols/demangle.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static void erase(char *start, const char *end)
{
    memmove(start, end, strlen(end) + 1);
}

bool nmt_is_mangled(const char *symbol)
{
    return nmt_has_prefix(symbol, "_Z") || nmt_has_prefix(symbol, "_R");
}

static void cut_clone_suffix(char *name)
{
    static const char *const suffixes[] = {".cold",     ".part",       ".isra", ".constprop",
                                           ".lto_priv", ".localalias", ".llvm", ".__uniq",
                                           ".clone",    ".specialized"};
    for (char *dot = strchr(name, '.'); dot != NULL; dot = strchr(dot + 1, '.')) {
        if (dot == name || dot[-1] == '.') /* Rust's older symbols write "::" as two dots */
            continue;
        size_t length = 1 + strcspn(dot + 1, ".");
        for (size_t i = 0; i < NMT_COUNT_OF(suffixes); i++) {
            if (length == strlen(suffixes[i]) && nmt_has_prefix(dot, suffixes[i])) {
                *dot = '\0';
                return;
            }
        }
    }
}

static void cut_parameters(char *name)
{
    char *at = strrchr(name, ')');
    if (at == NULL || strpbrk(at, ":>}") != NULL)
        return;
    for (int depth = 0; at > name; at--) {
        depth += (*at == ')') - (*at == '(');
        if (depth == 0) {
            *at = '\0';
            return;
        }
    }
}

static bool is_operator_at(const char *name, const char *at)
{
    return nmt_has_prefix(at, "operator") && (at == name || at[-1] == ':' || at[-1] == ' ') &&
           !isalnum((unsigned char)at[8]) && at[8] != '_';
}

/* Only a template's name has one. It ends at the last space outside all brackets. */
static void cut_return_type(char *name)
{
    const char *start = name;
    int angles = 0, brackets = 0;
    for (const char *at = name; *at != '\0'; at++) {
        if (is_operator_at(name, at)) {
            if (angles == 0 && brackets == 0 && at[8] != '(')
                break;
            at += 7 + strspn(at + 8, "<>=-");
        } else if (strchr("([{", *at) != NULL) {
            brackets++;
        } else if (strchr(")]}", *at) != NULL) {
            brackets--;
        } else if (brackets == 0) {
            angles += (*at == '<') - (*at == '>');
            if (*at == ' ' && angles == 0 && !nmt_has_prefix(at, " const::"))
                start = at + 1;
        }
    }
    erase(name, start);
}

static void cut_abi_tags(char *name)
{
    for (char *tag = name, *end; (tag = strstr(tag, "[abi:")) && (end = strchr(tag, ']'));)
        erase(tag, end + 1);
}

char *nmt_bare_name(const char *symbol)
{
    char *plain = strndup(symbol, strcspn(symbol, "@"));
    if (plain == NULL)
        return NULL;
    cut_clone_suffix(plain);
    if (!nmt_is_mangled(plain))
        return plain;
    char *rust = nmt_demangle_rust(plain); /* first, since its older symbols are also C++ ones */
    char *name = rust ?: nmt_demangle_cxx(plain);
    if (name == NULL)
        return plain;
    free(plain);
    if (rust != NULL)
        return rust;
    cut_abi_tags(name);
    cut_parameters(name);
    size_t length = strlen(name);
    if (length > 0 && name[length - 1] == '>')
        cut_return_type(name);
    return name;
}
