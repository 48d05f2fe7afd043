// The calls that reached a client's ops table, and the failures planned for it.
#pragma once

#include "support/results.hpp"

#include <map>
#include <mutex>
#include <vector>

namespace umf::test {

enum class Op {
    kInitialize,
    kFinalize,
    kName,
    kCtl,
    kAlloc,
    kFree,
    // Providers alone.
    kNativeError,
    kRecommendedPage,
    kMinPage,
    kCacheLine,
    kPurgeLazy,
    kPurgeForce,
    kMerge,
    kSplit,
    kIpcSize,
    kIpcGet,
    kIpcPut,
    kIpcOpen,
    kIpcClose,
    kProperty,
    kPropertySize,
    // Pools alone.
    kAlignedAlloc,
    kCalloc,
    kRealloc,
    kUsableSize,
    kLastError,
    kTrim,
};

struct Call {
    Op op;
    const void* ptr = nullptr;
    size_t size = 0;
    /// The alignment, a split's first size, a merge's upper address, calloc's count or a property.
    size_t other = 0;

    bool operator==(const Call&) const = default;
};

std::ostream& operator<<(std::ostream& out, const Call& call);

/// Thread-safe.
class CallLog {
public:
    /// Makes the next `times` calls of a member return `result` and do nothing.
    void fail(Op op, umf_result_t result, size_t times = SIZE_MAX);
    void heal(Op op) { fail(op, kOk, 0); }

    std::vector<Call> calls(Op op) const;
    size_t count(Op op) const { return calls(op).size(); }
    /// Gives all calls in order, and forgets them.
    std::vector<Call> take_calls();
    std::vector<Op> take_ops();

    /// Notes a call, and gives the result planned for it.
    umf_result_t record(const Call& call);

private:
    struct Failure {
        umf_result_t result;
        size_t times;
    };

    mutable std::mutex mutex_;
    std::vector<Call> calls_;
    std::map<Op, Failure> failures_;
};

} // namespace umf::test
