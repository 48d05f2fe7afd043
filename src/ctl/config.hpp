// Configuration text: `path=value` entries from the environment or a file.
#pragma once

#include "ctl/query.hpp"

namespace umf::ctl {

using Receiver = FunctionRef<umf_result_t(Query&)>;

inline constexpr size_t kLargestConfig = size_t{1} << 20;

// A file has comments.
enum class Syntax { Variable, File };

// Writes each entry. One that can't be used gets a warning, which names `origin`.
void apply_config(std::string_view text, Syntax syntax, const char* origin, Receiver receive);
void apply_config_file(std::string_view path, Receiver receive);

// NULL, or why the write was refused; that text lasts until the thread's next failure.
const char* try_write(umf_ctl_query_source_t source, const char* path, void* value, size_t size,
                      Receiver receive);

} // namespace umf::ctl
