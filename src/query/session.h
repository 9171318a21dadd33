#pragma once

#include <optional>

#include "base/result.h"
#include "guard/named_table.h"
#include "query/select.h"

// The proof of an application's session: a statement that the client runs on it, and what its
// result says. To clients that is opaque. It also has what only they need, to tell sessions apart
// by: the user, the role and the time zone.
namespace keysieve::query {

// For "mysql", "postgres" or "sqlite".
std::optional<std::string_view> SessionSql(std::string_view kind);

struct Session {
  // The texts that reach the server as they were sent.
  enum class Charset { kAscii, kFirstPlane, kUnicode };

  static Result<Session> Parse(std::string_view value);

  bool Carries(std::string_view text) const;
  // Fails, and says why, unless `use` means that very table here.
  Status Means(const TableUse& use, const NamedTable& table) const;

  Syntax syntax;
  std::string server;
  std::string schema;  // In which a bare name is looked for first. Empty if that is not certain.
  Charset charset = Charset::kUnicode;
  bool read_only = false;  // As a replica is.
  std::string unfit;       // Why no statement of its can be answered. Empty if they can.
};

}  // namespace keysieve::query
