#include "support/call_log.hpp"

#include <algorithm>
#include <utility>

namespace umf::test {

std::ostream& operator<<(std::ostream& out, const Call& call) {
    return out << "op " << static_cast<int>(call.op) << "(" << call.ptr << ", " << call.size << ", "
               << call.other << ")";
}

void CallLog::fail(Op op, umf_result_t result, size_t times) {
    const std::lock_guard lock(mutex_);
    failures_[op] = {result, times};
}

std::vector<Call> CallLog::calls(Op op) const {
    const std::lock_guard lock(mutex_);
    std::vector<Call> matching;
    std::copy_if(calls_.begin(), calls_.end(), std::back_inserter(matching),
                 [op](const Call& call) { return call.op == op; });
    return matching;
}

std::vector<Call> CallLog::take_calls() {
    const std::lock_guard lock(mutex_);
    return std::exchange(calls_, {});
}

std::vector<Op> CallLog::take_ops() {
    std::vector<Op> ops;
    for (const Call& call : take_calls()) {
        ops.push_back(call.op);
    }
    return ops;
}

umf_result_t CallLog::record(const Call& call) {
    const std::lock_guard lock(mutex_);
    calls_.push_back(call);
    Failure& failure = failures_[call.op];
    if (failure.times == 0) {
        return kOk;
    }
    --failure.times;
    return failure.result;
}

} // namespace umf::test
