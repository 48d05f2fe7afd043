#pragma once

#include "live_pool.hpp"

#include <umf/ext/name.h>

#include <map>

namespace umfx::python {

// Shareable bytes that this process has, for as long as the Python object lives. It is the `base`
// of every array in them.
class Block {
public:
    enum class Origin : uint8_t { Allocated, Opened, Named };

    struct Description {
        void* data = nullptr;
        size_t size = 0;
        Origin origin = Origin::Opened;
        bool read_only = false;
        int device = kHost;
        // A device block is given up once the work in this stream has ended.
        uintptr_t stream = 0;
        nb::object stream_owner;
        // The one that it is from, or open through.
        std::shared_ptr<LivePool> pool;
        umfx_named_block_t* name = nullptr;
    };

    // Takes the bytes over, and gives them up if it fails.
    static nb::object wrap(Description bytes);
    // For a name's or a message's block. Host memory passes by the opener, which may be NULL.
    static int device_of(const void* opened, const LivePool* opener);
    // The block that has all of that range, or None.
    static nb::object find(uintptr_t address, size_t size);

    explicit Block(Description&& bytes) noexcept : bytes_(std::move(bytes)) {}
    Block(const Block&) = delete;
    Block& operator=(const Block&) = delete;
    ~Block();

    const Description* operator->() const { return &bytes_; }
    uintptr_t address() const { return reinterpret_cast<uintptr_t>(bytes_.data); }

private:
    // Guarded by the GIL. A block that was received twice is in it twice.
    using Index = std::multimap<uintptr_t, std::pair<const Block*, PyObject*>>;
    static Index& index();

    Description bytes_;
    ProcessStamp made_in_;
    Index::iterator entry_ = index().end();
};

} // namespace umfx::python
