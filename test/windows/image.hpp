// The import and export tables of a loaded DLL.
#pragma once

#include <windows.h>

#include <map>
#include <set>
#include <string>

namespace umf::test {

class Image {
public:
    explicit Image(HMODULE module) : base_(reinterpret_cast<char*>(module)) {}

    std::set<std::string> exports() const {
        const auto* table = directory<IMAGE_EXPORT_DIRECTORY>(IMAGE_DIRECTORY_ENTRY_EXPORT);
        std::set<std::string> names;
        for (DWORD i = 0; i < table->NumberOfNames; ++i) {
            names.insert(at<char>(at<DWORD>(table->AddressOfNames)[i]));
        }
        return names;
    }

    /// By DLL and function, the word through which the image calls it.
    std::map<std::string, std::map<std::string, void**>> imports() const {
        std::map<std::string, std::map<std::string, void**>> found;
        for (const auto* dll = directory<IMAGE_IMPORT_DESCRIPTOR>(IMAGE_DIRECTORY_ENTRY_IMPORT);
             dll->Name != 0; ++dll) {
            void** slot = at<void*>(dll->FirstThunk);
            for (const auto* entry = at<ULONG_PTR>(dll->OriginalFirstThunk); *entry != 0; ++entry) {
                const auto* name = at<IMAGE_IMPORT_BY_NAME>(*entry)->Name;
                found[at<char>(dll->Name)][reinterpret_cast<const char*>(name)] = slot++;
            }
        }
        return found;
    }

private:
    template <class T>
    T* at(size_t offset) const {
        return reinterpret_cast<T*>(base_ + offset);
    }

    template <class T>
    const T* directory(int entry) const {
        const auto* headers = at<IMAGE_NT_HEADERS>(at<IMAGE_DOS_HEADER>(0)->e_lfanew);
        return at<T>(headers->OptionalHeader.DataDirectory[entry].VirtualAddress);
    }

    char* base_;
};

} // namespace umf::test
