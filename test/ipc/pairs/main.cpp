// Usage: scripts/run-pair --producer ipc_pairs [GOOGLETEST_OPTION...] --consumer ipc_pairs host
#include "host.hpp"

int main(int argc, char** argv) {
    using namespace umf::test;
    testing::InitGoogleTest(&argc, argv);
    if (argc == 2 && std::string(argv[1]) == "host") {
        Host host;
        serve(*Channel::from_standard_streams(),
              [&](const Request& request) { return host.ask(request); });
        return testing::Test::HasFailure() ? 1 : 0;
    }
    far_host();
    if (RUN_ALL_TESTS() != 0 || testing::UnitTest::GetInstance()->test_to_run_count() == 0) {
        return 1;
    }
    return testing::UnitTest::GetInstance()->successful_test_count() == 0 ? kSkipStatus : 0;
}
