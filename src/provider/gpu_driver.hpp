// Loading a GPU vendor's library on first need.
#pragma once

#include "utils/mutex.hpp"
#include "utils/os/library.hpp"
#include "utils/text.hpp"

namespace umf {

// Fills a table of entry points, and remembers the first required one that is missing.
class EntryPoints {
public:
    explicit EntryPoints(os::Library library) : library_(library) {}

    template <class Pointer>
    void require(const char* name, Pointer& pointer) {
        if (!library_.find(name, pointer) && missing_ == nullptr) {
            missing_ = name;
        }
    }

    template <class Pointer>
    void optional(const char* name, Pointer& pointer) {
        library_.find(name, pointer);
    }

    const char* missing() const { return missing_; }

private:
    os::Library library_;
    const char* missing_ = nullptr;
};

// For a constinit global. `Table` is a struct of function pointers, with
// `static const char* library_name()` and `void bind(EntryPoints&)`. The first outcome stands for
// the life of the process, a failure too.
template <class Table>
class GpuDriver : Pinned {
public:
    Result<const Table*> get() {
        if (!settled_.load(std::memory_order_acquire)) [[unlikely]] {
            settle();
        }
        if (!failure_.empty()) [[unlikely]] {
            return fail(kMissingDependency, "%s", failure_.c_str());
        }
        return &table_;
    }

    // For callers that know that get() has succeeded.
    const Table& loaded() const { return table_; }

private:
    static umf_result_t load(Table& table) {
        const char* name = Table::library_name();
        auto library = os::Library::load(name);
        UMF_TRY(library);
        EntryPoints entry_points(*library);
        table.bind(entry_points);
        if (entry_points.missing() != nullptr) {
            return fail(kMissingDependency, "%s lacks %s; install a newer driver", name,
                        entry_points.missing());
        }
        return kOk;
    }

    // Loads outside the lock, since a library's constructors may call back in.
    UMF_COLD void settle() {
        Table table{};
        const bool loaded = load(table) == kOk;
        const Lock lock(mutex_);
        if (!settled_.load(std::memory_order_relaxed)) {
            table_ = table;
            if (!loaded) {
                failure_.append("no GPU driver: %s", last_error_text());
            }
            settled_.store(true, std::memory_order_release);
        }
    }

    std::atomic<bool> settled_{false};
    Mutex mutex_;
    Table table_{};
    Text<511> failure_;
};

} // namespace umf
