#include "support/system.hpp"

#include <algorithm>
#include <cstdlib>

namespace umf::test {

testing::AssertionResult stayed_flat(const Resources& before, const Resources& after,
                                     const Resources& slack) {
    const size_t sanitizer_mappings = kSanitized ? 100 : 0;
    const bool flat =
        after.descriptors <= before.descriptors + slack.descriptors &&
        after.mappings <= before.mappings + slack.mappings + sanitizer_mappings &&
        (kSanitized || after.resident_bytes <= before.resident_bytes + slack.resident_bytes);
    return testing::AssertionResult(flat)
           << "descriptors " << before.descriptors << " -> " << after.descriptors << ", mappings "
           << before.mappings << " -> " << after.mappings << ", resident bytes "
           << before.resident_bytes << " -> " << after.resident_bytes;
}

size_t rounds(size_t full) {
    const bool slow = kSanitized || std::getenv("UMF_TEST_SLOW_MACHINE") != nullptr;
    return slow ? std::max<size_t>(full / 20, 1) : full;
}

} // namespace umf::test
