#pragma once

#include <string>

#include "db/sqlite/table.h"

// The triggers that write a table's changes to keysieve_log. The feed installs them.
namespace keysieve::sqlite {

// The values of keysieve_log.operation. They are stored in users' files.
enum class Operation : int64_t {
  kInsert = 1,
  kUpdate = 2,
  kDelete = 3,
  kUnknownRows = 4,  // Rows may have been displaced, and their keys are not known.
  kMayInsert = 5,    // Usually followed by a kInsert of the same key.
  kNoKey = 6,        // A column of the key has been dropped.
};

// The value of keysieve_log.subject for a table's key.
std::string SubjectOf(const Table& table);

// The key in a value of keysieve_log.key. Empty if no lookup can match its row.
std::optional<Key> LoggedKey(const Table& table, const Value& value);

Result<bool> HasLog(Connection& connection);
Result<bool> Installed(Connection& connection, const Table& table);

// Makes the log table and the table's triggers, unless they are there and in order. Fails with
// kLocked while other transactions stay open.
Status InstallTriggers(Connection& connection, const TableSpec& spec);

// The schema's version after the installations that have directly followed `version`, of those
// logged after `seq`. They hid no write.
Result<int64_t> VersionAfterInstalls(Connection& connection, int64_t version, int64_t seq);

// Of every table and release, in one transaction. Returns the statements that it has run.
Result<std::vector<std::string>> RemoveTriggersAndLog(Connection& connection, Duration patience);

}  // namespace keysieve::sqlite
