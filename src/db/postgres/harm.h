#pragma once

#include "db/database.h"
#include "db/postgres/connection.h"

// The application's writes that the publication `keysieve` makes the server refuse.
namespace keysieve::postgres {

struct Harm {
  std::string table;  // Whose UPDATEs and DELETEs fail.
  std::string cause;
  std::string fix;         // A statement.
  std::string withdrawal;  // The one that takes it out. Empty if it is not published by name.
};

Result<std::vector<Harm>> FindHarms(Connection& connection);

// Warns of each of them, of a publication that takes in new tables, and of one that stops restores.
Status CheckHarms(Connection& connection, Findings& findings);

}  // namespace keysieve::postgres
