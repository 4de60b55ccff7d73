/* Code that runs inside a target; see arch/relay.h. To the tracer it is only data. */
#include "arch/relay.h"

        .section .rodata
        .globl  x86_relay, x86_relay_answered, x86_relay_leaving, x86_relay_last, x86_relay_end

/* No compiler keeps %rcx, %r11 or the flags across a system call, so they are free. */
x86_relay:
        syscall
        mov     %rax, %r11
        test    %rax, %rax
        jl      x86_relay_leaving
        mov     RELAY_THEN(%rsp), %rax
        test    %rax, %rax
        jz      x86_relay_leaving
        xor     %r11d, %r11d
        mov     RELAY_VETOES(%rsp), %ecx
        test    %cx, RELAY_EVENTS(%rsp)
        jnz     x86_relay_leaving
        mov     RELAY_ARGUMENTS(%rsp), %rdi
        mov     RELAY_THEN + 8(%rsp), %rsi
        mov     RELAY_THEN + 16(%rsp), %rdx
        syscall
x86_relay_answered:
        mov     %rax, %r11
x86_relay_leaving:
        mov     RELAY_PC(%rsp), %rcx
        mov     RELAY_IF_MORE(%rsp), %rax
        add     %r11, %rax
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
