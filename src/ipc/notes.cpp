#include "ipc/notes.hpp"

namespace umf::ipc {

Result<Posted> Courier::post(const NoteHeader& header, std::span<const char> body,
                             std::span<const os::Handle::Native> attached) {
    if (body.size() > os::kLongestNote - sizeof header) {
        return fail(kNotSupported, "a handle of %zu bytes is too long for a channel", body.size());
    }
    Vector<char> note;
    UMF_TRY(note.resize(sizeof header + body.size()));
    std::memcpy(note.data(), &header, sizeof header);
    std::copy(body.begin(), body.end(), note.data() + sizeof header);
    return sender_.post(to, {note.data(), note.size()}, attached);
}

Result<Posted> Courier::post_objects(NoteHeader header, const KeptObjects& objects) {
    header.kind = NoteHeader::Kind::Objects;
    for (size_t done = 0; done < objects.size();) {
        Route routes[os::kMostAttachments];
        os::Handle::Native attached[os::kMostAttachments];
        size_t count = 0;
        for (; count < os::kMostAttachments && done < objects.size(); ++count, ++done) {
            UMF_TRY(objects[done].handle().check());
            routes[count] = objects[done].route();
            attached[count] = objects[done].handle().get().native();
        }
        auto posted = post(header, {reinterpret_cast<const char*>(routes), count * sizeof(Route)},
                           {attached, count});
        if (!posted || *posted != Posted::Done) {
            return posted;
        }
    }
    return Posted::Done;
}

// What did not arrive can still be fetched from an exporter that lives.
umf_result_t Note::keep_objects(KeptObjects& objects) const {
    for (size_t index = 0; index < std::min(attached.size(), body.size() / sizeof(Route));
         ++index) {
        Route route;
        std::memcpy(&route, body.data() + index * sizeof route, sizeof route);
        auto kept =
            PeerObject::keep(route, [&] { return Result<os::Handle>(std::move(attached[index])); });
        UMF_TRY(kept);
        UMF_TRY(objects.push_back(std::move(*kept)));
    }
    return kOk;
}

umf_result_t read_notes(os::Mailbox& mailbox, FunctionRef<void(const Note&)> read) {
    return mailbox.read_all([&](std::span<const char> bytes, std::span<os::Handle> attached) {
        if (NoteHeader header; bytes.size() >= sizeof header) {
            std::memcpy(&header, bytes.data(), sizeof header);
            read({header, {bytes.data() + sizeof header, bytes.size() - sizeof header}, attached});
        }
    });
}

} // namespace umf::ipc
