#pragma once

#include <cstdint>
#include <string>

#include "base/clock.h"
#include "db/password.h"

namespace keysieve {

enum class DatabaseKind { kSqlite, kMysql, kPostgres };

// What a server's certificate must prove: the host's name, only who signed it, or nothing.
enum class TlsVerify { kIdentity, kAuthority, kNone };

// Where a database is, and how to reach it. The config makes one, and connections read it.
struct Endpoint {
  DatabaseKind kind = DatabaseKind::kSqlite;
  std::string name;  // The database's name; for SQLite, the file's path.
  std::string host;
  uint16_t port = 0;
  std::string socket;  // If not empty, it is used in place of the host. PostgreSQL's is a folder.
  std::string user;
  Password password;
  bool tls = false;
  TlsVerify tls_verify = TlsVerify::kIdentity;
  std::string tls_ca;    // A file; if empty, the system's authorities.
  std::string tls_cert;  // With `tls_key`, the files of a client certificate. May be empty.
  std::string tls_key;
  bool allow_replica = false;
  bool manage_publication = false;  // PostgreSQL: whether keysieve may publish its tables.
  Duration timeout = std::chrono::seconds(2);

  bool operator==(const Endpoint&) const = default;
};

}  // namespace keysieve
