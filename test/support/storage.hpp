// The file and devdax providers. Tests overwrite persistent memory, so they use only what
// UMF_TEST_DEVDAX (a device) and UMF_TEST_FSDAX (a folder) name.
#pragma once

#include "support/pairing.hpp"

#include <umf/providers/provider_devdax_memory.h>
#include <umf/providers/provider_file_memory.h>

namespace umf::test {

/// A path that is new, and whose file goes with this object.
class TemporaryFile {
public:
    /// In the temporary folder by default.
    explicit TemporaryFile(const std::string& folder = "", const std::string& name = "");
    TemporaryFile(const TemporaryFile&) = delete;
    TemporaryFile& operator=(const TemporaryFile&) = delete;
    ~TemporaryFile();

    const std::string& path() const { return path_; }
    size_t length() const;
    std::string read() const;
    void append(const std::string& bytes) const;

private:
    std::string path_;
};

using FileParams = Owned<umf_file_memory_provider_params_t, umfFileMemoryProviderParamsDestroy>;
using DevDaxParams =
    Owned<umf_devdax_memory_provider_params_t, umfDevDaxMemoryProviderParamsDestroy>;

FileParams make_file_params(const std::string& path,
                            umf_memory_visibility_t visibility = UMF_MEM_MAP_SHARED);
Provider make_file_provider(const std::string& path,
                            umf_memory_visibility_t visibility = UMF_MEM_MAP_SHARED);
DevDaxParams make_devdax_params(const std::string& path, size_t size);
Provider make_devdax_provider();

/// What a creation answers. A success is destroyed again.
umf_result_t try_create(const umf_memory_provider_ops_t* ops, const void* params);

/// Empty where there is none.
std::string fsdax_folder();
std::string devdax_path();
size_t devdax_size();

ProviderKind private_file_kind();
/// Each provider has a new file, unless a name is given: that one is shared, and left behind.
ProviderKind shared_file_kind(const std::string& name = "");
ProviderKind fsdax_kind(const std::string& name = "");
ProviderKind devdax_kind();

} // namespace umf::test
