#pragma once

#include "ctl/query.hpp"

namespace umf::api {

// Follows a whole control path from its root.
umf_result_t answer_from_root(ctl::Query& query);

} // namespace umf::api
