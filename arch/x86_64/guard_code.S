/* Code that runs inside a target; see arch/guard.h. To the tracer it is only data. */
#include "arch/guard.h"

#include <sys/syscall.h>

#define SIGTRAP 5
#define SIG_SETMASK 2
#define SI_KERNEL 0x80
#define SI_CODE 8
#define UC_RAX 144
#define UC_RIP 168
#define UC_MASK 296
#define ACTION_RESTORER 16
#define ACTION_MASK 24
#define O_RDWR_CLOEXEC 0x80002
#define AT_FDCWD -100
#define EFAULT 14
#define HEADER(field) (guard - GUARD_CODE_AT + (field))(%rip)

.macro  call_kernel number
        mov     $\number, %eax
        syscall
.endm

/* Runs `body` with %r13 at each slot in turn. Uses %r12 and %r14. */
.macro  each_slot body
        lea     HEADER(GUARD_HEADER_ARENAS), %r12
.Larena\@:
        mov     (%r12), %r13
        add     $8, %r12
        test    %r13, %r13
        jz      .Ldone\@
        lea     GUARD_ARENA_SIZE(%r13), %r14
        add     $GUARD_SLOTS_AT - GUARD_SLOT_SIZE, %r13
.Lslot\@:
        add     $GUARD_SLOT_SIZE, %r13
        cmp     %r14, %r13
        jae     .Larena\@
        cmpq    $GUARD_SLOT_FREE, GUARD_SLOT_ADDRESS(%r13)
        jb      .Larena\@
        je      .Lslot\@
        \body
        jmp     .Lslot\@
.Ldone\@:
.endm

/* The trap is ours if the thread has just hit this slot's site, or was already sent to the slot. */
.macro  claim_trap
        cmp     %r13, UC_RIP(%rbx)
        je      heal
        mov     GUARD_SLOT_ADDRESS(%r13), %rax
        inc     %rax
        cmp     %rax, UC_RIP(%rbx)
        je      send_to_slot
.endm

        .section .rodata
        .globl  x86_guard, x86_guard_restorer, x86_guard_end, x86_gate, x86_gate_end

/* Every signal is blocked in here, and sigreturn puts back every register. */
x86_guard:
guard:  mov     %rdx, %rbx
        mov     %rsi, %rbp
        cmpl    $GUARD_TAG_CODE, SI_CODE(%rbp)
        je      obey_tag
        cmpl    $SI_KERNEL, SI_CODE(%rbp)
        jne     not_ours
        each_slot claim_trap

not_ours:
        mov     HEADER(GUARD_HEADER_ACTION), %r12
        cmp     $1, %r12                /* SIG_IGN */
        ja      call_program
        jb      die
        cmpl    $0, SI_CODE(%rbp)       /* only a signal that was sent can be ignored */
        jg      die
        ret

/* The default action: the signal is pending again, and fatal, when this handler returns. */
die:    mov     $SIGTRAP, %edi
        lea     default_action(%rip), %rsi
        xor     %edx, %edx
        mov     $8, %r10d
        call_kernel SYS_rt_sigaction
        call_kernel SYS_getpid
        mov     %eax, %edi
        call_kernel SYS_gettid
        mov     %eax, %esi
        mov     $SIGTRAP, %edx
        call_kernel SYS_tgkill
        ret

/* Enters the program's handler with its own mask and restorer, as the kernel would have. */
call_program:
        mov     HEADER(GUARD_HEADER_ACTION + ACTION_RESTORER), %rax
        mov     %rax, (%rsp)
        mov     HEADER(GUARD_HEADER_ACTION + ACTION_MASK), %rax
        or      UC_MASK(%rbx), %rax
        btr     $SIGTRAP - 1, %rax
        push    %rax
        mov     $SIG_SETMASK, %edi
        mov     %rsp, %rsi
        xor     %edx, %edx
        mov     $8, %r10d
        call_kernel SYS_rt_sigprocmask
        pop     %rdx
        mov     $SIGTRAP, %edi
        mov     %rbp, %rsi
        mov     %rbx, %rdx
        jmp     *%r12

obey_tag:
        mov     GUARD_TAG_RESULT(%rbp), %rax
        mov     %rax, UC_RAX(%rbx)
        mov     GUARD_TAG_MASK(%rbp), %rax
        mov     %rax, UC_MASK(%rbx)
        mov     GUARD_TAG_PC(%rbp), %r13
send_to_slot:
        mov     %r13, UC_RIP(%rbx)

/*
 * Takes out every breakpoint. Several threads may do so at once, and a site's page may be gone, so
 * the text is only ever touched through system calls. %r15 is /proc/thread-self/mem, if it opens.
 */
heal:   cmpq    $0, HEADER(GUARD_HEADER_MAY_HEAL)
        je      1f
        mov     $AT_FDCWD, %edi
        lea     memory_path(%rip), %rsi
        mov     $O_RDWR_CLOEXEC, %edx
        call_kernel SYS_openat
        mov     %rax, %r15
        xor     %ebp, %ebp
2:      each_slot "call heal_site"
        inc     %ebp
        cmp     $GUARD_TURNS, %ebp
        jb      2b
        mov     %r15, %rdi
        test    %rdi, %rdi
        js      1f
        call_kernel SYS_close
1:      ret

/* %ebp is the turn. */
heal_site:
        cmp     %ebp, GUARD_SLOT_TURN(%r13)
        jne     2f
        lea     -64(%rsp), %rbx         /* in the red zone, below what move_byte pushes */
        movb    $0, (%rbx)
        mov     $SYS_process_vm_readv, %r8d
        mov     $SYS_pread64, %eax
        call    move_byte
        cmpb    $0xcc, (%rbx)
        jne     2f
        lea     GUARD_SLOT_ORIGINAL(%r13), %rbx
        mov     $SYS_pwrite64, %eax
        test    %r15, %r15
        jns     move_byte
1:      mov     $7, %edx                /* read, write, execute */
        call    protect_site
        test    %rax, %rax
        jnz     2f
        mov     $SYS_process_vm_writev, %r8d
        call    move_byte
        cmp     $-EFAULT, %rax          /* another thread has closed the page again */
        je      1b
        mov     $5, %edx
        call    protect_site
2:      ret

protect_site:
        mov     GUARD_SLOT_ADDRESS(%r13), %rdi
        and     $-4096, %rdi
        mov     $4096, %esi
        call_kernel SYS_mprotect
        ret

/* Moves a byte between (%rbx) and the site: by call %eax on the file, or else by call %r8d. */
move_byte:
        test    %r15, %r15
        js      1f
        mov     %r15, %rdi
        mov     %rbx, %rsi
        mov     $1, %edx
        mov     GUARD_SLOT_ADDRESS(%r13), %r10
        syscall
        ret
1:      call_kernel SYS_gettid
        mov     %eax, %edi
        mov     %r8d, %eax
        push    $1
        push    %rbx
        mov     %rsp, %rsi
        push    $1
        push    GUARD_SLOT_ADDRESS(%r13)
        mov     %rsp, %r10
        mov     $1, %edx
        mov     $1, %r8d
        xor     %r9d, %r9d
        syscall
        add     $32, %rsp
        ret

x86_guard_restorer:
        call_kernel SYS_rt_sigreturn

default_action:
        .quad   0, 0, 0, 0
memory_path:
        .asciz  "/proc/thread-self/mem"
x86_guard_end:

/* Nothing here changes the flags. The stack holds a struct gate_frame. */
x86_gate:
        syscall
        mov     $SIG_SETMASK, %edi
        mov     %rsp, %rsi
        mov     $0, %edx
        mov     $8, %r10d
        call_kernel SYS_rt_sigprocmask
        pop     %rax
        pop     %rax
        pop     %rdi
        pop     %rsi
        pop     %rdx
        pop     %r10
        pop     %r8
        pop     %r9
        pop     %rcx
        pop     %r11
        ret     $GUARD_GATE_CLEARANCE
x86_gate_end:

        .section .note.GNU-stack, "", @progbits
