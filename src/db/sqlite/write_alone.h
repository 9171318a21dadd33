#pragma once

#include "db/sqlite/connection.h"

namespace keysieve::sqlite {

// Runs `body` in a write transaction, at a moment when the file has no other transaction. All of
// keysieve's writes go through this: if another transaction has read and then wants to write,
// SQLite fails it at once for a write that came between, whatever its busy timeout. Transactions
// that begin meanwhile wait. Fails with kLocked if no such moment comes within about `patience`.
Status WriteAlone(Connection& connection, Duration patience, const std::function<Status()>& body);

}  // namespace keysieve::sqlite
