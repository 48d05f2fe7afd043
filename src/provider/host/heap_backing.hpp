// A shared backing that can hold a program's heap: a forked child gets a copy of its own, and the
// name comes late. Windows builds leave it out.
#pragma once

#include "provider/host/shared_backing.hpp"

namespace umf {

class HeapBacking final : public SharedBacking {
public:
    // Anonymous if the prefix is empty.
    static Result<Owned<HeapBacking>> create(const os::ObjectName& prefix, const char* folder,
                                             os::Protection protection);
    ~HeapBacking() override;

private:
    struct Registry;

    umf_result_t publish_route() override;
    Result<os::Handle> create_object() const override;
    void remove_stale_names() const;

    // For the fork handlers.
    Result<os::Handle> copy_object() UMF_UNCHECKED_LOCKS;
    void copy_for_child() UMF_UNCHECKED_LOCKS;
    void drop_copy() UMF_UNCHECKED_LOCKS;
    umf_result_t move_to_copy() UMF_UNCHECKED_LOCKS;

    // Empty if the heap has no name.
    os::ObjectName prefix_;
    // Open only during a fork.
    os::Handle copy_;
    Link<HeapBacking> link_;
    bool listed_ = false;
};

} // namespace umf
