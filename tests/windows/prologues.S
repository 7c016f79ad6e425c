/* Frames as Microsoft's compiler makes them, and MinGW's do not. Each calls the function in rcx. */

/* rbp is saved above the return address, at a place in the home space, and then used for data. */
.macro home_space name, place
    .globl \name
    .seh_proc \name
\name:
    mov %rbp, \place(%rsp)
    push %rdi
    .seh_pushreg %rdi
    sub $32, %rsp
    .seh_stackalloc 32
    .seh_savereg %rbp, 40 + \place
    .seh_endprologue
    mov $1, %ebp
    call *%rcx
    mov 40 + \place(%rsp), %rbp
    add $32, %rsp
    pop %rdi
    ret
    .seh_endproc
.endm

    .text
home_space call_saving_fp_in_first_home, 8
home_space call_saving_fp_in_last_home, 32

/* As the kernel and ntdll call back: from below a machine frame, which Wine 8 never makes. */
.macro machine_frame name, bytes, fp_place
    .globl \name
\name:
    mov (%rsp), %rax
    lea 8(%rsp), %rdx
    push $0
    push %rdx
    push $0
    push $0
    push %rax
    .seh_proc \name\()_dispatcher
\name\()_dispatcher:
    .seh_pushframe
    sub $\bytes, %rsp
    .seh_stackalloc \bytes
.if \fp_place
    mov %rbp, \fp_place(%rsp)
    .seh_savereg %rbp, \fp_place
.endif
    .seh_endprologue
.if \fp_place
    xor %ebp, %ebp
.endif
    call *%rcx
.if \fp_place
    mov \fp_place(%rsp), %rbp
.endif
    add $\bytes + 40, %rsp
    ret
    .seh_endproc
.endm

machine_frame call_as_window_procedure, 0x30, 0
machine_frame call_as_handler, 0x590, 0xa0

/* A part of the function saves rbp late, and has an entry of its own that continues the first. */
    .globl call_from_chained_part
call_from_chained_part:
    push %rbx
    sub $48, %rsp
.Lpart:
    mov %rbp, 40(%rsp)
    xor %ebp, %ebp
    call *%rcx
    mov 40(%rsp), %rbp
    add $48, %rsp
    pop %rbx
    ret
.Lend:

    .section .xdata, "dr"
    .p2align 2
.Lfirst_info:
    .byte 0x01, 5, 2, 0, 5, 0x52, 1, 0x30
.Lpart_info:
    .byte 0x21, 5, 2, 0, 5, 0x54, 5, 0
    .rva call_from_chained_part, .Lpart, .Lfirst_info

    .section .pdata, "dr"
    .rva call_from_chained_part, .Lpart, .Lfirst_info
    .rva .Lpart, .Lend, .Lpart_info
