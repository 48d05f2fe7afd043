#pragma once

#include "utils/hash.hpp"
#include "utils/vector.hpp"

namespace umf {

struct HashKey {
    uint64_t high = 0;
    uint64_t low = 0;
    bool operator==(const HashKey&) const = default;
};

// The top bits of these are the good ones.
constexpr uint64_t hash_of(uint64_t key) {
    return key * kGoldenRatio;
}

constexpr uint64_t hash_of(HashKey key) {
    return hash_of(std::rotl(hash_of(key.high), 32) + key.low);
}

// A chained hash table through the `key` and `next_in_bucket` members of its items, which it does
// not own. Inserting can't fail: when there is no memory to grow, the chains get longer.
template <class T, class Key = HashKey>
class HashTable {
public:
    T* find(Key key) const {
        return find_if(key, [](const T& /*item*/) { return true; });
    }

    // Chooses among items that share a key.
    template <class Predicate>
    T* find_if(Key key, Predicate accepts) const {
        T* item = bucket(key);
        while (item != nullptr && (item->key != key || !accepts(*item))) {
            item = item->next_in_bucket;
        }
        return item;
    }

    void insert(T& item) {
        if (2 * ++count_ > buckets_.size()) [[unlikely]] {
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
    T*& bucket(Key key) const {
        return buckets_.empty() ? only_bucket_ : buckets_[hash_of(key) >> shift_];
    }

    void link(T& item) { item.next_in_bucket = std::exchange(bucket(item.key), &item); }

    void relink(T* chain) {
        while (chain != nullptr) {
            link(*std::exchange(chain, chain->next_in_bucket));
        }
    }

    UMF_COLD void grow() {
        Vector<T*> other;
        if (other.resize(std::bit_ceil(2 * count_ + 8)) != kOk) {
            return;
        }
        other.swap(buckets_);
        shift_ = 64 - static_cast<unsigned>(std::countr_zero(buckets_.size()));
        relink(std::exchange(only_bucket_, nullptr));
        for (T* chain : other) {
            relink(chain);
        }
    }

    Vector<T*> buckets_;
    mutable T* only_bucket_ = nullptr;
    unsigned shift_ = 0;
    size_t count_ = 0;
};

} // namespace umf
