// What the kernel says about pages.
#pragma once

#include "numa.hpp"
#include "support/system.hpp"

#include <linux/mempolicy.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <set>

namespace umf::test {

struct PagePolicy {
    int mode = -1;
    std::set<unsigned> nodes = {};
};

/// The mode is -1 where the system refuses the call.
inline PagePolicy policy_at(const void* ptr) {
    constexpr unsigned kNodes = 1024;
    std::array<uint64_t, kNodes / 64> mask{};
    PagePolicy policy;
    syscall(SYS_get_mempolicy, &policy.mode, mask.data(), kNodes + 1, ptr, MPOL_F_ADDR);
    for (unsigned node = 0; node < kNodes; ++node) {
        if ((mask.at(node / 64) >> node % 64 & 1) != 0) {
            policy.nodes.insert(node);
        }
    }
    return policy;
}

/// Writes to the page, and tells where it then lies.
inline unsigned node_at(void* ptr) {
    *static_cast<volatile char*>(ptr) = 1;
    int node = -1;
    EXPECT_EQ(syscall(SYS_move_pages, 0, 1UL, &ptr, nullptr, &node, 0), 0);
    return static_cast<unsigned>(node);
}

} // namespace umf::test
