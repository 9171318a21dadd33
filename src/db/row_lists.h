#pragma once

#include <functional>

#include "db/table.h"

namespace keysieve {

// Gives the rows that SqlTable::RowsOfKey() selects for each of the keys: one key's after
// another's, and each key's in their order. With a single key, it is cut short only for its bytes.
using ReadPicked = std::function<Result<ReadResult>(std::span<const Key> keys, Pick pick)>;

// Source::Read() for a table whose keys are not unique. The result has one StoredRow for each key
// that exists: its first row, or the list of them all.
Result<ReadResult> ReadLists(const SqlTable& table, std::span<const Key> keys,
                             const ReadPicked& read);

}  // namespace keysieve
