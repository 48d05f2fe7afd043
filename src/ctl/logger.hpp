#pragma once

#include "ctl/query.hpp"

namespace umf::ctl {

// The leaves under umf.logger.
umf_result_t answer_for_logger(const Query& query);

} // namespace umf::ctl
