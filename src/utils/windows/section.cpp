#include "utils/windows/section.hpp"

#include "utils/os/shared_object.hpp"
#include "utils/os/system.hpp"

namespace umf::os {
namespace {

constexpr uint64_t kMark = 0x31'63'65'73'2d'66'6d'75; // "umf-sec1"

struct UnmapLabel {
    void operator()(SectionLabel* label) const {
        const KeepLastError kept;
        report_cleanup(UnmapViewOfFile(label) ? kOk : fail_win32(kUnknown, "unmap a label"));
    }
};
using LabelView = std::unique_ptr<SectionLabel, UnmapLabel>;

LabelView map_label(Handle::Native section, DWORD access) {
    void* view = MapViewOfFile(win32(section), access, 0, 0, sizeof(SectionLabel));
    return LabelView(static_cast<SectionLabel*>(view));
}

Result<Vector<wchar_t>> kernel_name(const char* name) {
    if (std::strchr(name, '\\') != nullptr) {
        return fail(kInvalidArgument, "a shared-memory name has no '\\'");
    }
    Text<kLongestObjectName + 6> path;
    path.append("Local\\%s", name);
    return widen(path.c_str());
}

Result<SectionLabel> new_label(uint64_t size) {
    SectionLabel label{kMark, size, {}};
    UMF_TRY(random_word().store(&label.id.device));
    UMF_TRY(random_word().store(&label.id.number));
    return label;
}

} // namespace

Result<Handle> create_section(const char* name, uint64_t size) {
    auto label = new_label(size);
    UMF_TRY(label);
    Vector<wchar_t> path;
    if (name != nullptr) {
        UMF_TRY(kernel_name(name).store(&path));
    }
    // This protection is only the most that a view may ask for.
    SetLastError(ERROR_SUCCESS);
    HANDLE created =
        CreateFileMappingW(INVALID_HANDLE_VALUE, nullptr, PAGE_EXECUTE_READWRITE | SEC_RESERVE,
                           high_half(kLabelRoom + size), low_half(kLabelRoom + size), path.data());
    const DWORD status = GetLastError();
    auto section = adopt(created, kUnknown, "create shared memory");
    // The other two mean that the name is that of another kind of object, or of another user's.
    if (name != nullptr && (status == ERROR_ALREADY_EXISTS || status == ERROR_INVALID_HANDLE ||
                            status == ERROR_ACCESS_DENIED)) {
        return fail(kInvalidArgument, "the name %s is in use; choose another name", name);
    }
    UMF_TRY(section);
    const LabelView view = map_label(section->native(), FILE_MAP_WRITE);
    if (!view || !VirtualAlloc(view.get(), sizeof *view, MEM_COMMIT, PAGE_READWRITE)) {
        return fail_win32(kUnknown, "prepare shared memory");
    }
    *view = *label;
    return section;
}

Result<Handle> open_section(const char* name) {
    auto path = kernel_name(name);
    UMF_TRY(path);
    constexpr DWORD kAccess = FILE_MAP_READ | FILE_MAP_WRITE | FILE_MAP_EXECUTE;
    return adopt(OpenFileMappingW(kAccess, FALSE, path->data()), kUnknown, "open shared memory ",
                 name);
}

Result<SectionLabel> read_label(Handle::Native handle) {
    const LabelView view = map_label(handle, FILE_MAP_READ);
    if (!view) {
        if (GetLastError() == ERROR_INVALID_HANDLE || GetLastError() == ERROR_ACCESS_DENIED) {
            return SectionLabel{};
        }
        return fail_win32(kUnknown, "identify shared memory");
    }
    // Makes the page safe to read, whoever made the section. One that refuses this was not made by
    // reserving, so it is not ours.
    if (!VirtualAlloc(view.get(), sizeof *view, MEM_COMMIT, PAGE_READONLY)) {
        if (GetLastError() == ERROR_ACCESS_DENIED) {
            return SectionLabel{};
        }
        return fail_win32(kUnknown, "identify shared memory");
    }
    return view->mark == kMark ? *view : SectionLabel{};
}

} // namespace umf::os
