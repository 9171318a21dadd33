#pragma once

#include <functional>
#include <map>
#include <string>

#include "base/mutex.h"
#include "db/mysql/connection.h"
#include "db/mysql/sql_lexer.h"
#include "guard/source.h"

// Asks the server what a name means, for DescribeTable() and the feed. Only the server knows its
// charsets, and which letters it takes as one.
namespace keysieve::mysql {

// Remembers the server's answers. A name in ASCII needs none. Thread-safe if `ask` is.
class Names {
 public:
  using Ask = std::function<Result<Rows>(const std::string& sql)>;

  Names(ServerInfo server, Ask ask) : server_(std::move(server)), ask_(std::move(ask)) {}
  explicit Names(Connection& connection);

  // These give UTF-8 that is equal exactly for two names of the same thing. `collation` is the
  // server's number for the charset that a schema's or table's name is in.
  Result<std::string> Fold(std::string_view name, unsigned collation = kUtf8Collation);
  Result<TableName> Fold(const TableName& name);
  Result<std::string> FoldColumn(std::string_view name);

 private:
  Result<std::string> Convert(std::string_view name, std::string_view charset, bool lower);
  Result<std::string> CharsetOf(unsigned collation);
  Result<std::string> Remembered(const std::string& sql);

  const ServerInfo server_;
  const Ask ask_;
  Mutex mutex_;
  std::map<std::string, std::string> answers_ GUARDED_BY(mutex_);
};

// The name that the server keeps the table under, which the binlog uses. Where the two differ in
// ASCII letters alone it stays as it is, since snapshots and Redis entries store it.
Result<TableName> ResolveTable(Connection& connection, const TableName& name);

// `spec` with its columns spelled as in `columns`, where the server takes the two as the same.
Result<TableSpec> ResolveColumns(Connection& connection, TableSpec spec,
                                 const std::vector<std::string>& columns);

}  // namespace keysieve::mysql
