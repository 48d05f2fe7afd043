// Control paths and configuration text. The first byte chooses which the rest is.
#include "api/control_paths.hpp"
#include "ctl/config.hpp"
#include "utils/log.hpp"

#include <umf.h>
#include <umf/experimental/ctl.h>
#include <umf/pools/pool_disjoint.h>
#include <umf/providers/provider_os_memory.h>

#include <cstdlib>
#include <string>
#include <vector>

namespace {

using umf::ctl::Query;

void require(bool condition) {
    if (!condition) {
        std::abort();
    }
}

// Input must not choose a file to write to. The log also keeps warnings off standard error.
umf_result_t answer_without_files(Query& query) {
    return query.is("umf.logger.output") ? umf::kOk : umf::api::answer_from_root(query);
}

// Whatever comes before it, a well-formed entry on a line of its own is delivered.
void check_config(const std::string& text, umf::ctl::Syntax syntax) {
    bool last_arrived = false;
    umf::ctl::apply_config(text + "\numf.last=1", syntax, "input", [&](Query& query) {
        require(std::strlen(static_cast<char*>(query.argument())) + 1 == query.size());
        last_arrived = query.is("umf.last");
        return answer_without_files(query);
    });
    require(last_arrived);
}

// Zeros are sound as a handle, an index and a string alike. The buffer has no byte to spare.
void try_path(const std::string& path, size_t size, uint8_t fill) {
    size_t placeholders = 0;
    for (size_t at = path.find("{}"); at != std::string::npos; at = path.find("{}", at + 1)) {
        ++placeholders;
    }
    if (placeholders > 4 || path.find("output") != std::string::npos) {
        return;
    }
    for (const auto call : {umfCtlSet, umfCtlGet, umfCtlExec}) {
        std::vector<uint8_t> buffer(size, fill);
        call(path.c_str(), buffer.data(), size, nullptr, nullptr, nullptr, nullptr);
    }
}

// A provider and a pool that have been given the present defaults.
class Subjects {
public:
    Subjects() {
        umf_os_memory_provider_params_handle_t params = nullptr;
        require(umfOsMemoryProviderParamsCreate(&params) == umf::kOk);
        const umf_result_t made =
            umfMemoryProviderCreate(umfOsMemoryProviderOps(), params, &provider_);
        umfOsMemoryProviderParamsDestroy(params);
        // The input may have set a cap that is unusable.
        if (made == umf::kInvalidArgument) {
            return;
        }
        require(made == umf::kOk);
        require(umfPoolCreate(umfDisjointPoolOps(), provider_, nullptr,
                              UMF_POOL_CREATE_FLAG_OWN_PROVIDER, &pool_) == umf::kOk);
        require(umfPoolFree(pool_, umfPoolMalloc(pool_, 100)) == umf::kOk);
    }
    Subjects(const Subjects&) = delete;
    Subjects& operator=(const Subjects&) = delete;
    ~Subjects() { require(pool_ == nullptr || umfPoolDestroy(pool_) == umf::kOk); }

private:
    umf_memory_provider_handle_t provider_ = nullptr;
    umf_memory_pool_handle_t pool_ = nullptr;
};

} // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    static const umf_result_t quiet = umf::log::set_output("/dev/null");
    require(quiet == umf::kOk);
    if (size < 2) {
        return 0;
    }
    const std::string text(data + 2, data + size);
    {
        const Subjects before;
        if (data[0] < 128) {
            try_path(text, data[0] % 16, data[1]);
        } else {
            check_config(text, data[0] < 192 ? umf::ctl::Syntax::Variable : umf::ctl::Syntax::File);
        }
        const Subjects after;
    }
    // This forgets the defaults and names that the input has set.
    require(umfTearDown() == umf::kOk && umfInit() == umf::kOk);
    return 0;
}
