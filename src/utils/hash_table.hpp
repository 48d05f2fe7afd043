#pragma once

#include "utils/hash.hpp"
#include "utils/vector.hpp"

namespace umf {

struct HashKey {
    uint64_t high = 0;
    uint64_t low = 0;
    bool operator==(const HashKey&) const = default;
};

// A chained hash table through the `key` and `next_in_bucket` members of its items, which it does
// not own. Inserting can't fail: when there is no memory to grow, the chains get longer.
template <class T>
class HashTable {
public:
    T* find(HashKey key) {
        return find_if(key, [](const T& /*item*/) { return true; });
    }

    // Chooses among items that share a key.
    template <class Predicate>
    T* find_if(HashKey key, Predicate accepts) {
        T* item = bucket(key);
        while (item != nullptr && (item->key != key || !accepts(*item))) {
            item = item->next_in_bucket;
        }
        return item;
    }

    void insert(T& item) {
        if (++count_ > buckets_.size()) {
            grow();
        }
        link(item);
    }

    void remove(T& item) {
        T** place = &bucket(item.key);
        while (*place != &item) {
            place = &(*place)->next_in_bucket;
        }
        *place = item.next_in_bucket;
        --count_;
    }

private:
    T*& bucket(HashKey key) {
        constexpr uint64_t kOdd = 0xd6e8feb86659fd93;
        return buckets_.empty() ? only_bucket_
                                : buckets_[mix(key.high * kOdd + key.low) & (buckets_.size() - 1)];
    }

    void link(T& item) { item.next_in_bucket = std::exchange(bucket(item.key), &item); }

    void relink(T* chain) {
        while (chain != nullptr) {
            link(*std::exchange(chain, chain->next_in_bucket));
        }
    }

    void grow() {
        Vector<T*> other;
        if (other.resize(std::bit_ceil(2 * count_ + 8)) != kOk) {
            return;
        }
        other.swap(buckets_);
        relink(std::exchange(only_bucket_, nullptr));
        for (T* chain : other) {
            relink(chain);
        }
    }

    Vector<T*> buckets_;
    T* only_bucket_ = nullptr;
    size_t count_ = 0;
};

} // namespace umf
