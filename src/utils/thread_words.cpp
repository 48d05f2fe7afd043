#include "utils/thread_words.hpp"

namespace umf {

#ifdef UMF_FAST_TLS

constinit UMF_FAST_TLS ThreadWords thread_words;

#else

extern "C" {
__attribute__((used)) UMF_HIDDEN constinit __thread ThreadWords umf_thread_words;
constinit std::atomic<intptr_t> umf_thread_words_offset{0};
}

// umf_search_for_thread_words gives the words' offset from the thread register, and changes no
// general register but those that search_for_thread_words() names. The offset holds for every
// thread in two cases. In a program, the linker has replaced the descriptor's address by the offset
// and removed the call. In a library with static TLS, the descriptor's second word is the offset.
#define UMF_SEARCH_FUNCTION(body)                                                                  \
    __asm__(".pushsection .text\n"                                                                 \
            ".p2align 4\n"                                                                         \
            ".globl umf_search_for_thread_words\n"                                                 \
            ".hidden umf_search_for_thread_words\n"                                                \
            ".type umf_search_for_thread_words, %function\n"                                       \
            "umf_search_for_thread_words:\n"                                                       \
            ".cfi_startproc\n" body ".cfi_endproc\n"                                               \
            ".size umf_search_for_thread_words, . - umf_search_for_thread_words\n"                 \
            ".popsection")

#if defined(__x86_64__)
// To an unwinder, the caller's red zone is part of this frame.
UMF_SEARCH_FUNCTION(R"(
    .cfi_def_cfa_offset 136
    .cfi_offset %rip, -136
    push %rbp
    .cfi_def_cfa_offset 144
    .cfi_offset %rbp, -144
    mov %rsp, %rbp
    .cfi_def_cfa_register %rbp
    push %rdx
    and $-16, %rsp
    lea umf_thread_words@tlsdesc(%rip), %rax
    mov %rax, %rdx
    call *umf_thread_words@tlscall(%rax)
    cmp %rax, %rdx
    je 1f
    cmp %rax, 8(%rdx)
    jne 2f
1:  mov %rax, umf_thread_words_offset(%rip)
2:  mov -8(%rbp), %rdx
    leave
    .cfi_def_cfa %rsp, 136
    .cfi_restore %rbp
    ret
)");
#else
UMF_SEARCH_FUNCTION(R"(
    stp x0, x1, [sp, #-32]!
    .cfi_def_cfa_offset 32
    stp x2, x30, [sp, #16]
    .cfi_offset x30, -8
    adrp x0, :tlsdesc:umf_thread_words
    ldr x1, [x0, #:tlsdesc_lo12:umf_thread_words]
    add x0, x0, #:tlsdesc_lo12:umf_thread_words
    mov x2, x0
    .tlsdesccall umf_thread_words
    blr x1
    cmp x0, x2
    b.eq 1f
    ldr x2, [x2, #8]
    cmp x0, x2
    b.ne 2f
1:  adrp x1, umf_thread_words_offset
    str x0, [x1, #:lo12:umf_thread_words_offset]
2:  mov x16, x0
    ldp x2, x30, [sp, #16]
    .cfi_restore x30
    ldp x0, x1, [sp], #32
    .cfi_def_cfa_offset 0
    ret
)");
#endif

#endif

} // namespace umf
