#pragma once

#include "ctl/query.hpp"

namespace umf::ctl {

// The leaves under umf.logger.
umf_result_t answer_for_logger(const Query& query);

// Returns the log to its defaults, then applies the value of UMF_LOG, which may be NULL.
void configure_log(const char* items);

} // namespace umf::ctl
