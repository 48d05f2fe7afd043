// A shared backing that can hold a program's heap: a forked child gets a copy of its own, the name
// comes late, and the program may close the descriptor. Windows builds leave it out.
#pragma once

#include "provider/host/shared_backing.hpp"

namespace umf {

class HeapBacking final : public SharedBacking {
public:
    // Anonymous if the prefix is empty.
    static Result<Owned<HeapBacking>> create(const os::ObjectName& prefix,
                                             os::Protection protection);
    ~HeapBacking() override;

private:
    struct Registry;

    umf_result_t check_object() override;
    umf_result_t publish_route() override;
    void remove_stale_names() const;
    Result<os::Handle> create_object() const;
    umf_result_t switch_to(os::Handle object);
    Result<os::Handle> copy_object();
    void copy_for_child();
    void drop_copy();
    umf_result_t move_to_copy();

    os::ObjectName prefix_;
    os::ObjectId identity_;
    // Open only during a fork.
    os::Handle copy_;
    Link<HeapBacking> link_;
    bool listed_ = false;
};

} // namespace umf
