#pragma once

#include <cstdint>
#include <string>

#include "base/clock.h"

namespace keysieve {

enum class DatabaseKind { kSqlite, kMysql, kPostgres };

// Where a database is, and how to reach it. The config makes one, and connections read it.
struct Endpoint {
  DatabaseKind kind = DatabaseKind::kSqlite;
  std::string name;  // The database's name; for SQLite, the file's path.
  std::string host;
  uint16_t port = 0;
  std::string user;
  std::string password;
  bool tls = false;
  std::string tls_ca;  // A file; if empty, the system's authorities.
  bool allow_replica = false;
  Duration timeout = std::chrono::seconds(2);

  bool operator==(const Endpoint&) const = default;
};

}  // namespace keysieve
