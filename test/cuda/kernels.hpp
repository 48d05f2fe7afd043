// The tests' kernels as PTX, which the driver compiles, so that no CUDA compiler is needed.
//   fill(address, words, value)               stores the value in each 32-bit word
//   count_other(address, words, value, total) adds the number of other words to *total
//   wait_for(flag, limit_ns)                  spins until *flag is set or the time is up
#pragma once

inline constexpr const char* kCudaKernels = R"(
.version 6.0
.target sm_60
.address_size 64

.visible .entry fill(.param .u64 address, .param .u64 words, .param .u32 value) {
    .reg .pred done;
    .reg .u32 word, block, width, thread, blocks;
    .reg .u64 base, count, index, stride, at;
    ld.param.u64 base, [address];
    ld.param.u64 count, [words];
    ld.param.u32 word, [value];
    mov.u32 block, %ctaid.x;
    mov.u32 width, %ntid.x;
    mov.u32 thread, %tid.x;
    mov.u32 blocks, %nctaid.x;
    cvt.u64.u32 index, thread;
    mad.wide.u32 index, block, width, index;
    mul.wide.u32 stride, blocks, width;
next:
    setp.ge.u64 done, index, count;
    @done ret;
    mad.lo.u64 at, index, 4, base;
    st.u32 [at], word;
    add.u64 index, index, stride;
    bra next;
}

.visible .entry count_other(.param .u64 address, .param .u64 words, .param .u32 value,
                            .param .u64 total) {
    .reg .pred done, other;
    .reg .u32 word, wanted, block, width, thread, blocks;
    .reg .u64 base, count, index, stride, at, sum;
    ld.param.u64 base, [address];
    ld.param.u64 count, [words];
    ld.param.u32 wanted, [value];
    ld.param.u64 sum, [total];
    mov.u32 block, %ctaid.x;
    mov.u32 width, %ntid.x;
    mov.u32 thread, %tid.x;
    mov.u32 blocks, %nctaid.x;
    cvt.u64.u32 index, thread;
    mad.wide.u32 index, block, width, index;
    mul.wide.u32 stride, blocks, width;
next:
    setp.ge.u64 done, index, count;
    @done ret;
    mad.lo.u64 at, index, 4, base;
    ld.u32 word, [at];
    setp.ne.u32 other, word, wanted;
    @other red.add.u32 [sum], 1;
    add.u64 index, index, stride;
    bra next;
}

.visible .entry wait_for(.param .u64 flag, .param .u64 limit_ns) {
    .reg .pred done;
    .reg .u32 open;
    .reg .u64 at, now, deadline;
    ld.param.u64 at, [flag];
    ld.param.u64 deadline, [limit_ns];
    mov.u64 now, %globaltimer;
    add.u64 deadline, deadline, now;
next:
    ld.volatile.u32 open, [at];
    setp.ne.u32 done, open, 0;
    @done ret;
    mov.u64 now, %globaltimer;
    setp.lt.u64 done, now, deadline;
    @done bra next;
    ret;
}
)";
