#include "utils/os/cancellation.hpp"

#include <pthread.h>

namespace umf::os {

NoCancellation::NoCancellation() {
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &previous_);
}

NoCancellation::~NoCancellation() {
    pthread_setcancelstate(previous_, nullptr);
}

} // namespace umf::os
