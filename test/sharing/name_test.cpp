#include "actors.hpp"

#include <list>

namespace umf::test {
namespace {

constexpr size_t kSize = 300 * kKiB;

umf_result_t try_name(const std::string& name, int64_t timeout_ms = 0) {
    umfx_named_block_t* named = nullptr;
    const umf_result_t result = umfxNameOpen(name.c_str(), nullptr, 0, timeout_ms, &named);
    return result == kOk ? umfxNameClose(named) : result;
}

// Says what it did, and keeps the name until the test is done with it.
void open_or_create(Channel& test) {
    bool created = false;
    const auto named = [&] {
        const umfx::pool pool = shared_pool();
        return umfx::named_block::open_or_create(shared_name(), [&] {
            created = true;
            return patterned(pool, kSize, 1);
        });
    }();
    const bool intact = named.size() == kSize && has_pattern(named.data(), kSize, 1);
    test.write_line(!intact ? "damaged" : created ? "created" : "opened");
    test.read_line();
}

TEST(Name, ShowsTheBlockAndItsDescriptionReadOnlyUnlessAsked) {
    std::string name = "../\\ é\n%s" + shared_name();
    name.resize(200, '/');
    const std::string description(UMFX_NAME_MAX_DESCRIPTION, 'd');
    const umfx::pool pool = shared_pool();
    EXPECT_EQ(try_name(name, 20), kTimedOut);
    auto published = umfx::named_block::publish(name, patterned(pool, kSize, 1), description);
    scribble(pool, kSize);
    {
        const umfx::named_block reader(name);
        const umfx::named_block writer(name, kLong, UMFX_NAME_WRITABLE);
        published = {};
        EXPECT_EQ(reader.description(), description);
        EXPECT_TRUE(has_pattern(reader.data(), kSize, 1));
        EXPECT_EQ(access_at(reader.data()), Access::kRead);
        fill_pattern(writer.data<char>(), kSize, 2);
        EXPECT_TRUE(has_pattern(umfx::named_block(name).data(), kSize, 2));
        EXPECT_THROW(umfx::named_block::publish(name, patterned(pool, 64, 1)), std::system_error);
    }
    EXPECT_EQ(try_name(name), kTimedOut);
    EXPECT_TRUE(all_comes_back(pool.get()));
}

TEST(Name, RefusesBadInputAndStaysTheCreators) {
    EXPECT_EQ(try_name(""), kArg);
    EXPECT_EQ(try_name(std::string(201, 'n')), kArg);
    const umfx::pool pool = shared_pool();
    const umfx::block block = patterned(pool, kSize, 1);
    umfx::named_block named(shared_name(), kLong, UMFX_NAME_CREATE);
    const std::string text(UMFX_NAME_MAX_DESCRIPTION + 1, 'd');
    EXPECT_EQ(umfxNameComplete(named.get(), block.get(), kSize, text.data(), text.size()), kArg);
    EXPECT_EQ(umfxNameComplete(named.get(), block.get(), kGiB, nullptr, 0), kArg);
    EXPECT_EQ(umfxNameComplete(named.get(), text.data(), 1, nullptr, 0), kArg);
    EXPECT_EQ(try_name(shared_name()), kTimedOut);
    named.complete(block);
    EXPECT_OK(try_name(shared_name()));
}

TEST(Name, HasOneCreatorAmongRacersAndOutlivesEachButTheLast) {
    play("server", open_or_create);
    std::list<Actor> servers;
    while (servers.size() < 5) {
        servers.emplace_back("server");
    }
    std::map<std::string, int> outcomes;
    for (Actor& server : servers) {
        ++outcomes[server.hear()];
    }
    EXPECT_EQ(outcomes, (std::map<std::string, int>{{"created", 1}, {"opened", 4}}));
    for (int restart = 0; restart < 7; ++restart) {
        restart % 2 == 0 ? servers.front().kill() : static_cast<void>(servers.front().ends_well());
        servers.pop_front();
        EXPECT_EQ(servers.emplace_back("server").hear(), "opened");
    }
    servers.clear();
    EXPECT_EQ(try_name(shared_name()), kTimedOut);
}

TEST(Name, GetsAnotherCreatorWhenTheFirstDies) {
    play("server", open_or_create);
    play("doomed", [](Channel& test) {
        const umfx::named_block named(shared_name(), kLong, UMFX_NAME_CREATE);
        test.write_line("filling");
        test.read_line();
    });
    Actor doomed("doomed");
    ASSERT_EQ(doomed.hear(), "filling");
    Actor server("server");
    EXPECT_EQ(try_name(shared_name(), 100), kTimedOut);
    doomed.kill();
    EXPECT_EQ(server.hear(), "created");
}

} // namespace
} // namespace umf::test
