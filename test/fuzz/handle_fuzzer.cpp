// The input is a list of edits to a good handle. Edited handles must be refused. When the input
// asks for the checksums to be put right, as a forger would, anything but a crash or a leak goes.
#include "ipc/blob.hpp"
#include "ipc/handle_format.hpp"
#include "require.hpp"

#include <umf/ext/deferred.h>
#include <umf/ext/ipc.h>
#include <umf/pools/pool_disjoint.h>
#include <umf/providers/provider_os_memory.h>

#include <array>
#include <vector>

namespace {

using umf::kOk;
using umf::ipc::HandleHeader;
using Bytes = std::vector<uint8_t>;

constexpr size_t kBlockSize = 64;

enum Choice : uint8_t {
    kNamed = 1,
    kForged = 2,
    kWithoutPool = 4,
    kReadOnly = 8,
    kMapped = 16,
    kCutOff = 32
};

class Exporter {
public:
    explicit Exporter(const char* shm_name) {
        umf_os_memory_provider_params_handle_t params = nullptr;
        umf_memory_provider_handle_t provider = nullptr;
        REQUIRE(umfOsMemoryProviderParamsCreate(&params) == kOk);
        REQUIRE(umfOsMemoryProviderParamsSetVisibility(params, UMF_MEM_MAP_SHARED) == kOk);
        REQUIRE(umfOsMemoryProviderParamsSetShmName(params, shm_name) == kOk);
        REQUIRE(umfMemoryProviderCreate(umfOsMemoryProviderOps(), params, &provider) == kOk);
        REQUIRE(umfOsMemoryProviderParamsDestroy(params) == kOk);
        REQUIRE(umfPoolCreate(umfDisjointPoolOps(), provider, nullptr,
                              UMF_POOL_CREATE_FLAG_OWN_PROVIDER, &pool_) == kOk);
        REQUIRE(umfPoolGetIPCHandler(pool_, &handler_) == kOk);
        neighbour_ = umfPoolMalloc(pool_, kBlockSize);
    }
    Exporter(const Exporter&) = delete;
    Exporter& operator=(const Exporter&) = delete;
    ~Exporter() { REQUIRE(umfPoolDestroy(pool_) == kOk); }

    Bytes share() {
        block_ = umfPoolMalloc(pool_, kBlockSize);
        std::memset(block_, ++mark_, kBlockSize);
        umf_ipc_handle_t handle = nullptr;
        size_t size = 0;
        REQUIRE(umfGetIPCHandle(block_, &handle, &size) == kOk);
        Bytes bytes(reinterpret_cast<uint8_t*>(handle), reinterpret_cast<uint8_t*>(handle) + size);
        REQUIRE(umfPutIPCHandle(handle) == kOk);
        return bytes;
    }

    umf_result_t open_and_close(Bytes handle, uint8_t choices, bool is_genuine) const {
        void* ptr = nullptr;
        const uint32_t flags = (choices & kReadOnly) != 0 ? UMFX_IPC_OPEN_READ_ONLY : 0;
        const umf_result_t result =
            (choices & (kWithoutPool | kCutOff)) != 0
                ? umfxIPCOpen(handle.data(), handle.size(), flags, &ptr, nullptr)
                : umfOpenIPCHandle(handler_, reinterpret_cast<umf_ipc_handle_t>(handle.data()),
                                   &ptr);
        if (result == kOk) {
            REQUIRE(!is_genuine || std::memcmp(ptr, block_, kBlockSize) == 0);
            REQUIRE(umfCloseIPCHandle(ptr) == kOk);
        }
        return result;
    }

    void free_with_no_hold_left() const {
        size_t pending = 1;
        REQUIRE(umfPoolFree(pool_, block_) == kOk);
        REQUIRE(umfxPoolCollect(pool_, &pending) == kOk && pending == 0);
    }

private:
    umf_memory_pool_handle_t pool_ = nullptr;
    umf_ipc_handler_handle_t handler_ = nullptr;
    /// Keeps the slab, and makes the offsets in a handle more than zeros.
    void* neighbour_ = nullptr;
    void* block_ = nullptr;
    uint8_t mark_ = 0;
};

// The blob keeps the size of the OS provider's, so no edit can turn it into the path of a file.
void put_checksums_right(Bytes& handle) {
    HandleHeader header;
    umf::ipc::BlobHeader blob_header;
    uint8_t* blob = handle.data() + sizeof header;
    const size_t blob_size = handle.size() - sizeof header;
    std::memcpy(&header, handle.data(), sizeof header);
    std::memcpy(&blob_header, blob, sizeof blob_header);
    umf::ipc::seal_blob(blob, blob_size, blob_header.kind, blob_header.mapping_pins_memory != 0);
    header.blob_checksum = umf::checksum(blob, blob_size);
    header.header_checksum = header.expected_checksum();
    std::memcpy(handle.data(), &header, sizeof header);
}

} // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    static std::array<Exporter, 2> exporters = {Exporter(nullptr), Exporter("umf_handle_fuzzer")};
    if (size < 2) {
        return 0;
    }
    const uint8_t choices = data[0];
    Exporter& exporter = exporters.at(choices & kNamed);
    const Bytes good = exporter.share();
    Bytes edited = good;
    for (size_t at = 2; at + 3 <= size; at += 3) {
        edited[(data[at] + 256U * data[at + 1]) % edited.size()] ^= data[at + 2];
    }
    if ((choices & kForged) != 0) {
        put_checksums_right(edited);
    }
    if ((choices & kCutOff) != 0) {
        edited.resize(edited.size() * data[1] / 256);
    }
    REQUIRE((choices & kMapped) == 0 || exporter.open_and_close(good, choices, true) == kOk);
    const umf_result_t result = exporter.open_and_close(edited, choices, edited == good);
    if (edited == good) {
        REQUIRE(result == kOk);
    } else if ((choices & kForged) == 0 || (choices & kCutOff) != 0) {
        REQUIRE(result == UMF_RESULT_ERROR_INVALID_ARGUMENT);
    }
    REQUIRE(umfxIPCTrim() == kOk);
    exporter.free_with_no_hold_left();
    return 0;
}
