/* Code that runs inside a target; see arch/relay.h. To the tracer it is only data. */
#include "arch/relay.h"

        .section .rodata
        .globl  x86_relay, x86_relay_answered, x86_relay_last, x86_relay_end

/* A system call leaves %rcx, %r11 and the flags undefined, so they are free. */
x86_relay:
        syscall
x86_relay_answered:
        mov     %rax, %r11
        mov     RELAY_PC(%rsp), %rcx
        add     RELAY_IF_MORE(%rsp), %rax
        test    %r11, %r11
        cmovg   RELAY_PC_IF_MORE(%rsp), %rcx
        cmovz   RELAY_IF_ZERO(%rsp), %rax
        cmovs   RELAY_IF_FAILED(%rsp), %rax
        mov     RELAY_ARGUMENTS(%rsp), %rdi
        mov     RELAY_ARGUMENTS + 8(%rsp), %rsi
        mov     RELAY_ARGUMENTS + 16(%rsp), %rdx
        mov     RELAY_SP(%rsp), %rsp
x86_relay_last:
        jmp     *%rcx
x86_relay_end:

        .section .note.GNU-stack, "", @progbits
