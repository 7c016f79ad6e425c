/* A module's file as a graph of functions. Failures to get memory end the program. */
#ifndef NMT_CLI_PATCH_CODE_H
#define NMT_CLI_PATCH_CODE_H

#include "report/collections.h"
#include "report/symbols/x86_64/code_file.h"
#include "tools/preload/embedded/plan.h"

struct code_symbol {
    const char *name;
    uint64_t address, bytes;
};

struct code {
    Elf *elf;
    struct nmt_code_file *file;
    NMT_ARRAY(struct code_symbol) symbols; /* of functions */
};

#define CODE_PUSH(array, ...)                                                                      \
    (nmt_array_push(array, __VA_ARGS__) ? (void)0 : cli_fail("not enough memory"))

/* The function that holds address. It is empty if there is none. */
struct nmt_code_range code_function(const struct code *code, uint64_t address);

/* What one instruction leads to. */
struct code_reference {
    enum {
        CODE_BRANCH,  /* a call or a jump, to target */
        CODE_ADDRESS, /* takes the address of the function at target */
        CODE_IMPORT,  /* a call or a jump, to another module's function */
        CODE_UNKNOWN, /* a call through a pointer */
        CODE_TLS,     /* uses a thread-local variable */
    } kind;
    uint64_t from, target;
    const char *import;
    uint64_t return_address; /* 0 unless it is a call */
};

typedef NMT_ARRAY(struct code_reference) code_references;

/* Replaces the list with the function's references, in order. */
void code_decode(const struct code *code, struct nmt_code_range function, code_references *list);

/* Adds every branch in the file that goes to one of the targets, which are sorted. */
void code_find_branches(const struct code *code, const uint64_t *targets, size_t count,
                        code_references *list);

/* A set of functions, closed under their references as far as they have been explored. */
struct code_reach {
    NMT_ARRAY(struct nmt_code_range) functions;
    struct nmt_row_index index;
    size_t explored;
    code_references references; /* of the function that was explored last */
};

void code_reach_add(const struct code *code, struct code_reach *reach, uint64_t address);
/* Explores one more function, breadth first. False if none is left. */
bool code_reach_step(const struct code *code, struct code_reach *reach);
bool code_reach_has(const struct code_reach *reach, uint64_t function_start);
void code_reach_free(struct code_reach *reach);

#endif
