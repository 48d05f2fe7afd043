// The wire between the two ends of the handle service. A connection carries one packet each way:
// a HandleRequest, then a Reply with the descriptor attached if it is Granted.
#pragma once

#include "utils/os/handle_service.hpp"
#include "utils/posix/local_socket.hpp"

namespace umf::os {

enum class Reply : char { Granted = 1, OtherUser, NoSuchOffer };

} // namespace umf::os
