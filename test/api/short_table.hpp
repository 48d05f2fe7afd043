#pragma once

#include <cstdint>
#include <cstring>

namespace umf::test {

/// An old client's ops table: `length` bytes of `table`, followed by junk that would crash whoever
/// took it for a member.
template <class Table>
Table short_table(Table table, uint32_t version, size_t length) {
    table.version = version;
    std::memset(reinterpret_cast<char*>(&table) + length, 0xA5, sizeof table - length);
    return table;
}

} // namespace umf::test
