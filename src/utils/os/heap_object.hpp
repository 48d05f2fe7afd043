// What it takes to keep a program's heap in a shared object. Only systems with fork have these.
#pragma once

#include "utils/os/memory.hpp"
#include "utils/os/shared_object.hpp"

namespace umf::os {

// An object for NameClaim::attach. NOT_SUPPORTED where none can be made without a name.
Result<Handle> create_nameable_object();

// Removes the stale names that are the prefix and a number, as far as it may.
void remove_stale_names(std::string_view prefix);

// Trades a descriptor for one above those that programs pick for themselves, if there is one.
Handle move_aside(Handle handle);

// Copies to the same offsets. Holes stay holes.
umf_result_t copy_between_objects(const Handle& from, const Handle& to, Range offsets);
umf_result_t copy_to_object(Range memory, const Handle& to, uint64_t offset);

// Each puts other pages in the place of mapped ones, in one step.
umf_result_t replace_pages(Range place, const Handle& object, uint64_t offset,
                           Protection protection);
umf_result_t replace_pages(Range place, Mapping pages, Protection protection);

// For the one thread that is forking.
void block_signals();
void unblock_signals();

} // namespace umf::os
