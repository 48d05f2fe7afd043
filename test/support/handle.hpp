// IPC handles as the plain bytes that travel between processes.
#pragma once

#include "support/owners.hpp"

#include <umf/ext/ipc.h>

#include <vector>

namespace umf::test {

using HandleBytes = std::vector<unsigned char>;

/// Get, copy, put. Empty after a failure, which fails the test.
HandleBytes export_handle(const void* ptr);

/// What umfGetIPCHandle() answers.
umf_result_t try_export(const void* ptr);

umf_result_t open_handle(const Pool& pool, HandleBytes handle, void** ptr);

/// Null after a failure, which fails the test.
void* must_open(const Pool& pool, const HandleBytes& handle);

/// What umfOpenIPCHandle() answers. A success is closed again.
umf_result_t try_open(const Pool& pool, const HandleBytes& handle);

} // namespace umf::test
