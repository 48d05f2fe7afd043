// A forked child sees its parent's shared memory, but must leave it to the parent.
#pragma once

#include "utils/fork.hpp"
#include "utils/list.hpp"
#include "utils/result.hpp"

namespace umf {

// A base for whatever hands out memory that a fork does not copy.
class SharedMemoryOwner : Pinned {
public:
    // For a fork's child handlers. It sees through wrapped providers and nested pools.
    static bool parent_owns(uintptr_t address);

    bool inherited() const { return epoch_ != fork_epoch(); }

    // Refuses in a forked child.
    umf_result_t check_not_inherited() const;

protected:
    SharedMemoryOwner() = default;
    ~SharedMemoryOwner() { delist(); }

    // Call these when the derived object is whole, and before it ceases to be.
    void enlist();
    void delist();

    // After the child has given itself a backing of its own.
    void claim_after_fork() { epoch_ = fork_epoch(); }

    virtual bool owns(uintptr_t address) = 0;

private:
    struct Registry;
    uint32_t epoch_ = fork_epoch();
    bool enlisted_ = false;
    Link<SharedMemoryOwner> link_;
};

} // namespace umf
