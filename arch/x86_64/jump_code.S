/*
 * Routines that taps call; see arch/jump_ring.h. To the tracer they are only data.
 *
 * None pushes or calls anything, so a thread in one has its return address on top of the stack and
 * can be taken back from any instruction. Each store to a ring is therefore safe to repeat.
 */
#include "arch/jump_ring.h"
#include "arch/x86_64/jump_frame.h"

#include <sys/syscall.h>

#define FRAME(field) (8 + (field))(%rsp)
#define RING(field) %gs:((field) - RING_TAG)
#define ARENA(field) (routines - STUB_ROUTINES_AT + (field))(%rip)

#define FUTEX_WAIT 0
#define FUTEX_WAKE 1
#define FUTEX_OWNER_DIED 0x40000000
#define EINVAL 22
#define FAULT_SIGNALS 0x440 /* SIGBUS and SIGSEGV */

.macro  read_ticks
        rdtsc
        shl     $32, %rdx
        or      %rdx, %rax
.endm

.macro  ring_bell
        mov     ARENA(STUB_ARENA_BEACON), %rdi
        cmpl    $0, BEACON_DOZING(%rdi)
        je      .Lawake\@
        add     $BEACON_BELL, %rdi
        mov     $FUTEX_WAKE, %esi
        mov     $1, %edx
        mov     $SYS_futex, %eax
        syscall
.Lawake\@:
.endm

        .section .rodata
        .globl  x86_routines, x86_routines_end
        .globl  x86_widen, x86_narrow, x86_room, x86_fetch, x86_stop

x86_routines:
routines:
x86_stop:
        nop
        ret

x86_widen:
        mov     %rcx, FRAME(FRAME_RCX)
        mov     %rsi, FRAME(FRAME_RSI)
        mov     %rdi, FRAME(FRAME_RDI)
        mov     %r8, FRAME(FRAME_R8)
        mov     %r9, FRAME(FRAME_R9)
        mov     %r10, FRAME(FRAME_R10)
        mov     %r11, FRAME(FRAME_R11)
        ret

x86_narrow:
        mov     FRAME(FRAME_RCX), %rcx
        mov     FRAME(FRAME_RSI), %rsi
        mov     FRAME(FRAME_RDI), %rdi
        mov     FRAME(FRAME_R8), %r8
        mov     FRAME(FRAME_R9), %r9
        mov     FRAME(FRAME_R10), %r10
        mov     FRAME(FRAME_R11), %r11
        ret

/*
 * For a record at %rbx that would pass the limit; %rdx is an exit's frame, or 0. Returns 0 if the
 * tap should start again, and 1 if the record is dropped.
 */
x86_room:
        mov     %rdx, FRAME(FRAME_SCRATCH)
        mov     ARENA(STUB_ARENA_PATIENCE), %r9
measure:
        mov     RING(RING_TAIL), %r8
        mov     FRAME(FRAME_LENGTH), %eax
        add     $RECORD_GAP_SIZE, %rax
        add     RING(RING_HEAD), %rax
        mov     %rax, %r10
        sub     %r8, %r10
        cmp     ARENA(STUB_ARENA_CAPACITY), %r10
        ja      full

        add     ARENA(STUB_ARENA_STRIDE), %rax
        add     ARENA(STUB_ARENA_CAPACITY), %r8
        cmp     %rax, %r8
        cmova   %rax, %r8

        mov     RING(RING_DROPPED), %rsi
        mov     RING(RING_DROPPED_FRAME), %rdi
        test    %rdi, %rdi
        jnz     1f
        cmp     RING(RING_NOTED), %rsi
        je      2f
1:      movl    $0, (%rbx)              /* the gap takes over the record's time */
        movl    $RECORD_GAP_SIZE, RECORD_SIZE(%rbx)
        mov     %rdi, RECORD_FRAME(%rbx)
        mov     %rsi, RECORD_EXTRA(%rbx)
        addq    $RECORD_GAP_SIZE, RING(RING_HEAD)
        mov     %rsi, RING(RING_NOTED)
        movq    $0, RING(RING_DROPPED_FRAME)

2:      mov     %r8, RING(RING_LIMIT)
        cmp     ARENA(STUB_ARENA_STRIDE), %r10
        jb      3f
        ring_bell
3:      xor     %eax, %eax
        ret

/* A tracer that did not move in all that time is not waited for again until it has. */
full:   lea     1(%r8), %rax
        cmp     RING(RING_GAVE_UP), %rax
        je      drop
        ring_bell
        sub     $1, %r9
        jb      give_up
        mov     ARENA(STUB_ARENA_BEACON), %rax
        testl   $FUTEX_OWNER_DIED, (%rax)
        jnz     give_up
        movl    $1, RING(RING_WAITING)
        movq    $0, FRAME(FRAME_SCRATCH + 8)
        movq    $STUB_WAIT_NANOSECONDS, FRAME(FRAME_SCRATCH + 16)
        lea     FRAME(FRAME_SCRATCH + 8), %r10
        rdgsbase %rdi
        add     $RING_TAIL - RING_TAG, %rdi
        mov     $FUTEX_WAIT, %esi
        read_ticks
        mov     %r8d, %edx
        mov     %rax, %r8
        mov     $SYS_futex, %eax
        syscall
        read_ticks
        sub     %r8, %rax
        add     %rax, RING(RING_WAITED)
        jmp     measure

give_up:
        inc     %r8
        mov     %r8, RING(RING_GAVE_UP)
drop:   movq    $0, RING(RING_LIMIT)
        mov     FRAME(FRAME_SCRATCH), %rax
        cmp     RING(RING_DROPPED_FRAME), %rax
        jbe     1f
        mov     %rax, RING(RING_DROPPED_FRAME)
1:      mov     $1, %eax
        ret

/*
 * Copies up to %r9 bytes from %r8 to %rdi; if %edx is set, only until a word holds a zero byte.
 * Returns how many it copied.
 */
x86_fetch:
        mov     %rdi, FRAME(FRAME_SCRATCH)
next_page:
        test    %r9, %r9
        jz      fetched
        mov     %r8, %rax
        or      $0xfff, %rax
        mov     %r8d, %ecx
        shr     $12, %ecx
        movzbl  %cl, %ecx
        cmp     RING(RING_PAGES)(, %rcx, 8), %rax
        jne     ask_kernel
readable:
        mov     %r8d, %ecx
        or      $-4096, %ecx
        neg     %ecx
        cmp     %r9, %rcx
        cmova   %r9, %rcx
        sub     %rcx, %r9
        movabs  $0x0101010101010101, %r10
        movabs  $0x8080808080808080, %r11
1:      cmp     $8, %ecx
        jb      2f
        mov     (%r8), %rax
        mov     %rax, (%rdi)
        add     $8, %r8
        add     $8, %rdi
        sub     $8, %ecx
        test    %edx, %edx
        jz      1b
        mov     %rax, %rsi
        sub     %r10, %rsi
        not     %rax
        and     %rsi, %rax
        test    %r11, %rax
        jz      1b
        jmp     fetched
2:      sub     $1, %ecx
        jb      next_page
        movzbl  (%r8), %eax
        mov     %al, (%rdi)
        inc     %r8
        inc     %rdi
        test    %edx, %edx
        jz      2b
        test    %eax, %eax
        jnz     2b
        jmp     fetched
unreadable:
        movb    $1, FRAME(FRAME_FAILED)
fetched:
        mov     %rdi, %rax
        sub     FRAME(FRAME_SCRATCH), %rax
        ret

/* rt_sigprocmask reads the new mask before it finds that -1 is no way to apply it. */
ask_kernel:
        mov     %r8, %rsi
        and     $-4096, %rsi
        jz      unreadable
        mov     %rdi, FRAME(FRAME_SCRATCH + 8)
        mov     %dl, FRAME(FRAME_IS_STRING)
        mov     $-1, %edi
        xor     %edx, %edx
        mov     $8, %r10d
        mov     $SYS_rt_sigprocmask, %eax
        syscall
        mov     FRAME(FRAME_SCRATCH + 8), %rdi
        cmp     $-EINVAL, %rax
        jne     unreadable
        cmpl    $0, RING(RING_WARY)
        jne     2f

/* A fault with its signal blocked would make the kernel reset the program's handler. */
        xor     %edi, %edi
        xor     %esi, %esi
        lea     FRAME(FRAME_SCRATCH + 16), %rdx
        movq    $-1, (%rdx)
        mov     $SYS_rt_sigprocmask, %eax
        syscall
        testl   $FAULT_SIGNALS, (%rdx)
        jz      1f
        orl     $1, RING(RING_WARY)
        jmp     2f
1:      mov     %r8, %rax
        or      $0xfff, %rax
        mov     %r8d, %ecx
        shr     $12, %ecx
        movzbl  %cl, %ecx
        mov     %rax, RING(RING_PAGES)(, %rcx, 8)
        movl    $1, RING(RING_HAS_PAGES)
2:      mov     FRAME(FRAME_SCRATCH + 8), %rdi
        movzbl  FRAME(FRAME_IS_STRING), %edx
        jmp     readable
x86_routines_end:

        .section .note.GNU-stack, "", @progbits
