// A GPU driver's handle has no identity that Windows would tell, and its value gets reused.
#include "ipc/offer.hpp"

#include <gtest/gtest.h>
#include <windows.h>

namespace umf::ipc {
namespace {

os::Handle foreign_object() {
    return os::Handle(reinterpret_cast<intptr_t>(CreateEventA(nullptr, TRUE, FALSE, nullptr)));
}

TEST(Offer, OfAnUnidentifiedObjectIsNotMistakenForItsHandlesNextObject) {
    os::Handle object = foreign_object();
    Offer offer;
    ASSERT_EQ(offer.publish(object.native()), kOk);
    // Under another nonce, the route is followed as another process would follow it.
    Route route = offer.route();
    route.nonce += 2;
    EXPECT_EQ(fetch(route).code(), kOk);

    offer.withdraw();
    ASSERT_EQ(object.close(), kOk);
    std::array<os::Handle, 8> successors;
    std::generate(successors.begin(), successors.end(), foreign_object);
    ASSERT_TRUE(os::duplicate(route.handle)) << "the value was not reused";
    EXPECT_EQ(fetch(route).code(), kInvalidArgument);
}

} // namespace
} // namespace umf::ipc
