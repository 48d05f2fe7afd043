#pragma once

namespace umf {

// A constinit global whose destructor never runs, since clients call in from exit handlers.
template <class T>
class Immortal {
public:
    constexpr Immortal() : value_() {}
    Immortal(const Immortal&) = delete;
    Immortal& operator=(const Immortal&) = delete;
    ~Immortal() {} // NOLINT(modernize-use-equals-default): a defaulted one would be deleted.

    T& operator*() { return value_; }
    T* operator->() { return &value_; }

private:
    union {
        T value_;
    };
};

// A base for types whose address others keep.
struct Pinned {
    constexpr Pinned() = default;
    Pinned(const Pinned&) = delete;
    Pinned& operator=(const Pinned&) = delete;
};

} // namespace umf
