#pragma once

#include <utility>

namespace umf {

template <class T>
struct Link {
    T* previous = nullptr;
    T* next = nullptr;
};

// Steps by `Container::next`. The current item may be removed or destroyed while iterating.
template <class Container, class T>
class Cursor {
public:
    explicit Cursor(T* item) : item_(item), next_(item ? Container::next(*item) : nullptr) {}
    T& operator*() const { return *item_; }
    void operator++() { *this = Cursor(next_); }
    bool operator!=(const Cursor& other) const { return item_ != other.item_; }

private:
    T* item_;
    T* next_;
};

// A doubly linked list through a member of its items, which it does not own.
template <class T, Link<T> T::*kLink>
class List {
public:
    static T* next(const T& item) { return (item.*kLink).next; }
    bool empty() const { return first_ == nullptr; }
    T* first() const { return first_; }
    T* last() const { return last_; }
    auto begin() const { return Cursor<List, T>(first_); }
    auto end() const { return Cursor<List, T>(nullptr); }

    void push_front(T& item) { insert(item, nullptr, first_); }
    void push_back(T& item) { insert(item, last_, nullptr); }

    // First, if `previous` is NULL.
    void insert_after(T* previous, T& item) {
        insert(item, previous, previous != nullptr ? (previous->*kLink).next : first_);
    }

    void remove(T& item) {
        const Link<T> link = std::exchange(item.*kLink, {});
        (link.previous ? (link.previous->*kLink).next : first_) = link.next;
        (link.next ? (link.next->*kLink).previous : last_) = link.previous;
    }

    T* pop_front() {
        T* item = first_;
        if (item != nullptr) {
            remove(*item);
        }
        return item;
    }

private:
    void insert(T& item, T* previous, T* next) {
        item.*kLink = {previous, next};
        (previous ? (previous->*kLink).next : first_) = &item;
        (next ? (next->*kLink).previous : last_) = &item;
    }

    T* first_ = nullptr;
    T* last_ = nullptr;
};

} // namespace umf
