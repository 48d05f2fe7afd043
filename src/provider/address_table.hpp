#pragma once

#include "utils/hash_table.hpp"
#include "utils/immortal.hpp"
#include "utils/list.hpp"
#include "utils/range.hpp"

namespace umf {

// What a provider knows about each address that a driver has given it. Making an entry is apart
// from inserting it, so that nothing can fail once the driver has acted. Not thread-safe.
template <class Facts>
class AddressTable : Pinned {
public:
    struct Entry : metadata::Object {
        void* pointer() const { return pointer_to(key); }

        Facts facts{};
        uintptr_t key = 0;
        Entry* next_in_bucket = nullptr;
        Link<Entry> link;
    };

    ~AddressTable() {
        while (Entry* entry = entries_.pop_front()) {
            delete entry;
        }
    }

    void insert(const void* pointer, Owned<Entry> entry) {
        entry->key = address_of(pointer);
        by_address_.insert(*entry);
        entries_.push_back(*entry.release());
    }

    Entry* find(const void* pointer) { return by_address_.find(address_of(pointer)); }

    // Empty for an unknown address.
    Owned<Entry> take(const void* pointer) { return detach(find(pointer)); }

    // Chooses by their facts among entries that share an address.
    template <class Predicate>
    Owned<Entry> take_if(const void* pointer, Predicate accepts) {
        return detach(by_address_.find_if(
            address_of(pointer), [&](const Entry& entry) { return accepts(entry.facts); }));
    }

    Entry* oldest() { return entries_.first(); }
    Owned<Entry> take_oldest() { return detach(oldest()); }

private:
    Owned<Entry> detach(Entry* entry) {
        if (entry != nullptr) {
            by_address_.remove(*entry);
            entries_.remove(*entry);
        }
        return Owned<Entry>(entry);
    }

    HashTable<Entry, uintptr_t> by_address_;
    List<Entry, &Entry::link> entries_;
};

} // namespace umf
