#include "windows/system_calls.hpp"

#include "windows/image.hpp"

#include <utility>

namespace umf::test {
namespace {

size_t calls_to_pass = 0;
std::string failed_function;

void* exchange_import(void** slot, void* function) {
    DWORD protection = 0;
    VirtualProtect(slot, sizeof *slot, PAGE_READWRITE, &protection);
    void* previous = std::exchange(*slot, function);
    VirtualProtect(slot, sizeof *slot, protection, &protection);
    return previous;
}

// Each of these functions reports failure by a result of 0.
template <int kLine, class Result, class... Arguments>
void add_detour(std::list<Detour>& detours, const char* name, Result (*function)(Arguments...)) {
    static const auto real = function;
    static const std::string own_name = name;
    detours.emplace_back(
        name, +[](Arguments... arguments) {
            if (failed_function.empty() && calls_to_pass-- == 0) {
                failed_function = own_name;
                SetLastError(ERROR_NO_SYSTEM_RESOURCES);
                return Result{};
            }
            return real(arguments...);
        });
}

} // namespace

Detour::Detour(const char* name, void* replacement) {
    static const auto imports = Image(GetModuleHandleA("umf.dll")).imports().at("KERNEL32.dll");
    slot_ = imports.at(name);
    original_ = exchange_import(slot_, replacement);
}

Detour::~Detour() {
    exchange_import(slot_, original_);
}

#define MAY_FAIL(function) add_detour<__LINE__>(detours_, #function, function)

FailingCall::FailingCall(Among among, size_t number) {
    calls_to_pass = number;
    failed_function.clear();
    if (among == Among::kReleasing) {
        MAY_FAIL(UnmapViewOfFile);
        MAY_FAIL(VirtualFree);
        MAY_FAIL(VirtualProtect);
        return;
    }
    MAY_FAIL(CreateEventA);
    MAY_FAIL(CreateFileMappingW);
    MAY_FAIL(DuplicateHandle);
    MAY_FAIL(GetProcessTimes);
    MAY_FAIL(GlobalMemoryStatusEx);
    MAY_FAIL(MapViewOfFile);
    MAY_FAIL(MapViewOfFileExNuma);
    MAY_FAIL(OpenEventA);
    MAY_FAIL(OpenFileMappingW);
    MAY_FAIL(OpenProcess);
    MAY_FAIL(VirtualAlloc);
    MAY_FAIL(VirtualProtect);
}

const std::string& FailingCall::victim() {
    return failed_function;
}

} // namespace umf::test
