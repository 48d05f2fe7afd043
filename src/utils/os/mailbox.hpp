// Notes with handles attached, between processes of one user. A note that was posted arrives even
// if its sender dies, and nothing here waits for the other side. A forked child has no part in it.
#pragma once

#include "utils/function_ref.hpp"
#include "utils/os/handle.hpp"
#include "utils/vector.hpp"

namespace umf::os {

inline constexpr size_t kLongestNote = 48 * size_t{1024};
inline constexpr size_t kMostAttachments = 64;

struct MailAddress {
    uint64_t id = 0;
    uint64_t process_token = 0;
    uint64_t process = 0;
};

class Mailbox : Pinned {
public:
    // There are fewer handles than were attached if this process had no room for them.
    using Reader = FunctionRef<void(std::span<const char> note, std::span<Handle> attached)>;

    Result<MailAddress> open(uint64_t id);
    void close() {
        report_cleanup(inlet_.close());
        connections_.clear();
    }

    // Shows every note that has arrived, each sender's in order.
    umf_result_t read_all(Reader read);

private:
    struct Connection : metadata::Object {
        UninheritedHandle socket;
    };

    UninheritedHandle inlet_;
    Vector<Owned<Connection>> connections_;
};

class MailSender : Pinned {
public:
    enum class Outcome : uint8_t { Done, Full, Gone };

    // Connects on first use.
    Result<Outcome> post(const MailAddress& to, std::span<const char> note,
                         std::span<const Handle::Native> attached);

private:
    UninheritedHandle outlet_;
};

} // namespace umf::os
