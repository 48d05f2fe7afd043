#pragma once

#include "ctl/query.hpp"

namespace umf::api {

// Follows a whole control path from its root.
umf_result_t answer_from_root(ctl::Query& query);

// Applies UMF_CONF, then UMF_CONF_FILE, and reads the switches of the monitor and the leak report.
void start_control();

// Reports leaks if asked to, then forgets the defaults, and the names of all that exists.
void stop_control();

} // namespace umf::api
