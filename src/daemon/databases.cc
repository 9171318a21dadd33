#include "daemon/databases.h"

#include "db/mysql/mysql.h"
#include "db/postgres/postgres.h"
#include "db/sqlite/sqlite.h"

namespace keysieve {

std::unique_ptr<Database> NewDatabase(const Endpoint& endpoint) {
  if (endpoint.kind == DatabaseKind::kMysql) return mysql::NewDatabase(endpoint);
  if (endpoint.kind == DatabaseKind::kPostgres) return postgres::NewDatabase(endpoint);
  return sqlite::NewDatabase(endpoint.name, endpoint.timeout);
}

}  // namespace keysieve
