// A mailbox is a listening socket. A connection keeps its packets until it is accepted and read.
#include "utils/os/system.hpp"
#include "utils/posix/local_socket.hpp"

namespace umf::os {

Result<MailAddress> Mailbox::open(uint64_t id) {
    const NoFork no_fork;
    auto socket = make_service_socket();
    UMF_TRY(socket);
    auto listening = listen_at(*socket, ServiceAddress("mail", id));
    UMF_TRY(listening);
    if (!*listening) {
        return fail_errno(kUnknown, "open a mailbox");
    }
    inlet_.reset(std::move(*socket));
    return MailAddress{id, process_token(), process_id()};
}

umf_result_t Mailbox::read_all(Reader read) {
    UMF_TRY(inlet_.check());
    Vector<char> buffer;
    UMF_TRY(buffer.reserve(kLongestNote));
    umf_result_t result = kOk;
    while (result == kOk) {
        UMF_TRY(connections_.reserve(connections_.size() + 1));
        auto made = make<Connection>();
        UMF_TRY(made);
        const NoFork no_fork;
        Handle peer = accept_own_user(inlet_.get());
        if (!peer) {
            result = is_shortage() ? fail_errno(kUnknown, "accept a connection") : kOk;
            break;
        }
        (*made)->socket.reset(std::move(peer));
        result = connections_.push_back(std::move(*made));
    }
    for (size_t index = 0; index < connections_.size();) {
        const NoFork no_fork;
        Packet packet =
            receive_packet(connections_[index]->socket.get(), {buffer.data(), kLongestNote});
        if (packet.length > 0) {
            read({buffer.data(), static_cast<size_t>(packet.length)},
                 {packet.attached, packet.count});
        } else if (packet.length < 0 && errno == EAGAIN) {
            ++index;
        } else {
            connections_.erase(&connections_[index]);
        }
    }
    return result;
}

Result<MailSender::Outcome> MailSender::post(const MailAddress& to, std::span<const char> note,
                                             std::span<const Handle::Native> attached) {
    if (!outlet_.get()) {
        const NoFork no_fork;
        auto socket = make_service_socket();
        UMF_TRY(socket);
        if (!connect_to(*socket, ServiceAddress("mail", to.id))) {
            return errno == EAGAIN ? Outcome::Full : Outcome::Gone;
        }
        // Anyone can bind a name that has fallen free.
        if (!peer_is_same_user(*socket).value_or(false)) {
            return Outcome::Gone;
        }
        outlet_.reset(std::move(*socket));
    }
    if (send_packet(outlet_.get(), note, attached)) {
        return Outcome::Done;
    }
    if (errno == EAGAIN || errno == ETOOMANYREFS) {
        return Outcome::Full;
    }
    if (errno == EPIPE || errno == ECONNRESET || errno == ENOTCONN) {
        return Outcome::Gone;
    }
    return fail_errno(kUnknown, "send descriptors to a peer");
}

} // namespace umf::os
