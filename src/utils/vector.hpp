#pragma once

#include "utils/metadata.hpp"

#include <algorithm>
#include <span>

namespace umf {

// A growable array in metadata memory. A failure to grow leaves it unchanged.
template <class T>
class Vector {
public:
    constexpr Vector() = default;
    Vector(Vector&& other) noexcept { swap(other); }
    Vector& operator=(Vector&& other) noexcept {
        Vector(std::move(other)).swap(*this);
        return *this;
    }
    ~Vector() {
        clear();
        metadata::release(items_, bytes_for(capacity_));
    }

    [[nodiscard]] umf_result_t reserve(size_t wanted) {
        if (wanted <= capacity_) {
            return kOk;
        }
        Vector larger;
        UMF_TRY(larger.allocate(std::max(wanted, 2 * capacity_)));
        std::uninitialized_move_n(items_, size_, larger.items_);
        larger.size_ = size_;
        swap(larger);
        return kOk;
    }

    // New items are value-initialised.
    [[nodiscard]] umf_result_t resize(size_t size) {
        UMF_TRY(reserve(size));
        if (size > size_) {
            std::uninitialized_value_construct(end(), items_ + size);
        } else {
            std::destroy(items_ + size, end());
        }
        size_ = size;
        return kOk;
    }

    // Replaces the contents with value-initialised items, which need not be movable.
    [[nodiscard]] umf_result_t start_with(size_t size) {
        Vector fresh;
        UMF_TRY(fresh.allocate(size));
        std::uninitialized_value_construct_n(fresh.items_, size);
        fresh.size_ = size;
        swap(fresh);
        return kOk;
    }

    [[nodiscard]] umf_result_t assign(std::span<const T> items) {
        UMF_TRY(reserve(items.size()));
        clear();
        std::uninitialized_copy(items.begin(), items.end(), items_);
        size_ = items.size();
        return kOk;
    }

    [[nodiscard]] umf_result_t push_back(T item) {
        UMF_TRY(reserve(size_ + 1));
        std::construct_at(items_ + size_++, std::move(item));
        return kOk;
    }

    void pop_back() { std::destroy_at(items_ + --size_); }

    // Keeps the order of the others.
    void erase(T* item) {
        std::move(item + 1, end(), item);
        pop_back();
    }

    void clear() { std::destroy_n(items_, std::exchange(size_, 0)); }

    void swap(Vector& other) noexcept {
        std::swap(items_, other.items_);
        std::swap(size_, other.size_);
        std::swap(capacity_, other.capacity_);
    }

    size_t size() const { return size_; }
    bool empty() const { return size_ == 0; }
    T* data() const { return items_; }
    T* begin() const { return items_; }
    T* end() const { return items_ + size_; }
    T& back() const { return items_[size_ - 1]; }
    T& operator[](size_t index) const { return items_[index]; }

private:
    // NOLINTNEXTLINE(bugprone-sizeof-expression): T may well be a pointer.
    static constexpr size_t bytes_for(size_t count) { return count * sizeof(T); }

    umf_result_t allocate(size_t capacity) {
        if (capacity > SIZE_MAX / bytes_for(4)) {
            return fail(kOutOfMemory, "a list of %zu items is too long", capacity);
        }
        items_ = static_cast<T*>(metadata::allocate(bytes_for(capacity)));
        capacity_ = items_ != nullptr ? capacity : 0;
        return items_ != nullptr ? kOk : kOutOfMemory;
    }

    T* items_ = nullptr;
    size_t size_ = 0;
    size_t capacity_ = 0;
};

} // namespace umf
