#include "utils/os/background_thread.hpp"

namespace umf::os {

umf_result_t start_background_thread(const char* name, void (* /*work*/)(void*),
                                     void* /*argument*/) {
    return fail(kNotSupported, "the thread %s exists only on Linux", name);
}

} // namespace umf::os
