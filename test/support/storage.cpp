#include "support/storage.hpp"

#include "support/builtin.hpp"

#include <cstdlib>
#include <filesystem>
#include <fstream>

namespace umf::test {
namespace {

namespace fs = std::filesystem;

// The library takes paths in UTF-8 on every platform.
fs::path native(const std::string& path) {
    return std::u8string(path.begin(), path.end());
}

std::string path_in(const std::string& folder, const std::string& name) {
    const std::u8string path =
        ((folder.empty() ? fs::temp_directory_path() : native(folder)) / native(name)).u8string();
    return {path.begin(), path.end()};
}

std::string setting(const char* variable) {
    const char* value = std::getenv(variable);
    return value != nullptr ? value : "";
}

SkipReason unless_set(const char* variable) {
    return [variable] {
        return setting(variable).empty()
                   ? std::string(variable) + " is not set; scripts/test guest runs this"
                   : "";
    };
}

Provider make_on_file(const std::string& folder, const std::string& name,
                      umf_memory_visibility_t visibility) {
    if (!name.empty()) {
        return make_file_provider(path_in(folder, name), visibility);
    }
    const auto file = std::make_shared<TemporaryFile>(folder);
    return make_provider(umfFileMemoryProviderOps(),
                         make_file_params(file->path(), visibility).get(), file);
}

} // namespace

TemporaryFile::TemporaryFile(const std::string& folder, const std::string& name)
    : path_(path_in(folder, unique_name() + name)) {}

TemporaryFile::~TemporaryFile() {
    std::error_code absent;
    fs::remove(native(path_), absent);
}

size_t TemporaryFile::length() const {
    return fs::file_size(native(path_));
}

std::string TemporaryFile::read() const {
    std::string bytes(length(), '\0');
    std::ifstream(native(path_), std::ios::binary)
        .read(bytes.data(), static_cast<std::streamsize>(bytes.size()));
    return bytes;
}

void TemporaryFile::append(const std::string& bytes) const {
    EXPECT_TRUE(std::ofstream(native(path_), std::ios::binary | std::ios::app) << bytes);
}

FileParams make_file_params(const std::string& path, umf_memory_visibility_t visibility) {
    umf_file_memory_provider_params_handle_t params = nullptr;
    EXPECT_OK(umfFileMemoryProviderParamsCreate(path.c_str(), &params));
    EXPECT_OK(umfFileMemoryProviderParamsSetVisibility(params, visibility));
    return FileParams(params);
}

Provider make_file_provider(const std::string& path, umf_memory_visibility_t visibility) {
    return make_provider(umfFileMemoryProviderOps(), make_file_params(path, visibility).get());
}

DevDaxParams make_devdax_params(const std::string& path, size_t size) {
    umf_devdax_memory_provider_params_handle_t params = nullptr;
    EXPECT_OK(umfDevDaxMemoryProviderParamsCreate(path.c_str(), size, &params));
    return DevDaxParams(params);
}

Provider make_devdax_provider() {
    return make_provider(umfDevDaxMemoryProviderOps(),
                         make_devdax_params(devdax_path(), devdax_size()).get());
}

umf_result_t try_create(const umf_memory_provider_ops_t* ops, const void* params) {
    umf_memory_provider_handle_t provider = nullptr;
    const umf_result_t result = umfMemoryProviderCreate(ops, params, &provider);
    EXPECT_OK(umfMemoryProviderDestroy(provider));
    return result;
}

std::string fsdax_folder() {
    return setting("UMF_TEST_FSDAX");
}

std::string devdax_path() {
    return setting("UMF_TEST_DEVDAX");
}

size_t devdax_size() {
    size_t size = 0;
    std::ifstream("/sys/bus/dax/devices" / fs::path(devdax_path()).filename() / "size") >> size;
    return size;
}

ProviderKind private_file_kind() {
    return {"PrivateFile", [] { return make_on_file("", "", UMF_MEM_MAP_PRIVATE); }};
}

ProviderKind shared_file_kind(const std::string& name) {
    return {"File", [name] { return make_on_file("", name, UMF_MEM_MAP_SHARED); }};
}

ProviderKind fsdax_kind(const std::string& name) {
    return {.name = "FsDax",
            .make = [name] { return make_on_file(fsdax_folder(), name, UMF_MEM_MAP_SHARED); },
            .skip_reason = unless_set("UMF_TEST_FSDAX")};
}

ProviderKind devdax_kind() {
    return {.name = "DevDax",
            .make = make_devdax_provider,
            .skip_reason = unless_set("UMF_TEST_DEVDAX")};
}

} // namespace umf::test
