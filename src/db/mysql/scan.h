#pragma once

#include "db/mysql/table.h"
#include "guard/source.h"

// What a table's source does for a build. A statement holds up an ALTER, and all that queues behind
// that, so each is short. Both change the session, and need a connection of their own.
namespace keysieve::mysql {

// An estimate, if counting would take long.
Result<uint64_t> CountRows(Connection& connection, const Table& table, Duration patience);

// As Source::Scan(). Fails if no page can be read for as long as `patience`.
Result<uint64_t> ScanKeys(Connection& connection, const Table& table,
                          const Source::KeyVisitor& visit, Duration patience);

}  // namespace keysieve::mysql
