#include "query/session.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace keysieve::query {
namespace {

// Each result starts with its kind, and spaces part its fields. The second is NamedTable::server.
// MariaDB skips the comments that name a version from 5.7 on, and MySQL those that start with M.
constexpr std::string_view kMysqlSql =
    "SELECT CONCAT_WS(' ', 'mysql', HEX(CONCAT(RIGHT(UUID(), 17), @@datadir,"
    " CONCAT_WS(' ', @@server_id, @@hostname, @@port /*!50700 , @@server_uuid */))),"
    " IFNULL(HEX(DATABASE()), '-'), @@sql_mode, @@character_set_client, @@character_set_connection,"
    " /*!50700 @@transaction_isolation, 'DEFAULT', */"
    " /*M! @@tx_isolation, LEFT(@@system_versioning_asof, 7), */"
    " @@sql_auto_is_null, @@read_only, HEX(CURRENT_USER()), HEX(@@time_zone)"
    " /*!80000 , HEX(CURRENT_ROLE()) */ /*M! , HEX(CURRENT_ROLE()) */)";

constexpr std::string_view kPostgresSql =
    "SELECT concat_ws(' ', 'postgres',"
    " encode(textsend(concat(extract(epoch FROM pg_postmaster_start_time()), ' ', "
    "current_database())), 'hex'),"
    " array_to_string(ARRAY(SELECT encode(textsend(s), 'hex') FROM unnest(current_schemas(true)) s"
    " WHERE left(s, 8) <> 'pg_temp_'), ','),"
    " current_setting('client_encoding'), current_setting('standard_conforming_strings'),"
    " current_setting('transform_null_equals'),"
    " left(current_setting('default_transaction_isolation'), 4),"
    " CASE WHEN pg_my_temp_schema() = 0 THEN false"
    " ELSE EXISTS (SELECT FROM pg_class WHERE relnamespace = pg_my_temp_schema()) END,"
    " pg_is_in_recovery(), encode(textsend(current_user), 'hex'), current_setting('TimeZone'))";

constexpr std::string_view kSqliteSql =
    "SELECT 'sqlite ' || (SELECT count(*) FROM sqlite_temp_master) || ' '"
    " || (SELECT read_uncommitted FROM pragma_read_uncommitted) || ' ' || file"
    " FROM pragma_database_list WHERE name = 'main'";

constexpr const char* kDirtyOrLocking =
    "the session's isolation level makes a read lock, or see uncommitted rows";
constexpr const char* kTemporaryTables = "the session has temporary tables";

using Fields = std::vector<std::string_view>;

// Whether it leaves alone how a SELECT of ours is read and compared.
bool IsHarmlessMode(std::string_view mode) {
  constexpr auto kModes = std::to_array<std::string_view>({"",
                                                           "ALLOW_INVALID_DATES",
                                                           "ANSI",
                                                           "ANSI_QUOTES",
                                                           "ERROR_FOR_DIVISION_BY_ZERO",
                                                           "IGNORE_SPACE",
                                                           "NO_AUTO_CREATE_USER",
                                                           "NO_AUTO_VALUE_ON_ZERO",
                                                           "NO_BACKSLASH_ESCAPES",
                                                           "NO_DIR_IN_CREATE",
                                                           "NO_ENGINE_SUBSTITUTION",
                                                           "NO_UNSIGNED_SUBTRACTION",
                                                           "NO_ZERO_DATE",
                                                           "NO_ZERO_IN_DATE",
                                                           "ONLY_FULL_GROUP_BY",
                                                           "PIPES_AS_CONCAT",
                                                           "REAL_AS_FLOAT",
                                                           "SIMULTANEOUS_ASSIGNMENT",
                                                           "STRICT_ALL_TABLES",
                                                           "STRICT_TRANS_TABLES",
                                                           "TIME_ROUND_FRACTIONAL",
                                                           "TIME_TRUNCATE_FRACTIONAL",
                                                           "TRADITIONAL"});
  return std::ranges::count(kModes, mode) > 0;
}

std::optional<Session::Charset> MysqlCharset(std::string_view name) {
  if (name == "utf8mb4") return Session::Charset::kUnicode;
  if (name == "utf8" || name == "utf8mb3") return Session::Charset::kFirstPlane;
  if (name == "latin1" || name == "ascii" || name == "gbk") return Session::Charset::kAscii;
  return std::nullopt;
}

Session OfMysql(const Fields& fields) {
  const Fields modes = Split(fields[3], ',');
  const auto client = MysqlCharset(fields[4]);
  const auto connection = MysqlCharset(fields[5]);
  Session session{.syntax = {Product::kMysql, std::ranges::count(modes, "ANSI_QUOTES") == 0,
                             std::ranges::count(modes, "NO_BACKSLASH_ESCAPES") == 0},
                  .server = std::string(fields[1]),
                  .schema = FromHex(fields[2]).value_or(""),
                  .charset = std::min(client, connection).value_or(Session::Charset::kAscii),
                  .read_only = fields[9] != "0" && fields[9] != "OFF"};
  if (const auto odd = std::ranges::find_if_not(modes, IsHarmlessMode); odd != modes.end()) {
    session.unfit = Cat("the session's sql_mode has ", odd->size() < 64 ? *odd : "an unknown mode");
  } else if (!client || !connection) {
    session.unfit = "the session's character set is not UTF-8, latin1 or gbk";
  } else if (fields[6] != "REPEATABLE-READ" && fields[6] != "READ-COMMITTED") {
    session.unfit = kDirtyOrLocking;
  } else if (fields[7] != "DEFAULT" || (fields[8] != "0" && fields[8] != "OFF")) {
    session.unfit = "the session has set system_versioning_asof or sql_auto_is_null";
  }
  return session;
}

Session OfPostgres(const Fields& fields) {
  const Fields path = Split(fields[2], ',');
  const bool is_plain = path.size() > 1 && FromHex(path[0]) == "pg_catalog";
  Session session{
      .syntax = {.product = Product::kPostgres, .backslash_escapes = fields[4] != "on"},
      .server = FromHex(fields[1]).value_or(""),
      .schema = is_plain ? FromHex(path[1]).value_or("") : "",
      .charset = fields[3] == "UTF8" ? Session::Charset::kUnicode : Session::Charset::kAscii,
      .read_only = fields[8] != "f"};
  if (fields[5] != "off") session.unfit = "the session has set transform_null_equals";
  if (fields[6] == "seri") session.unfit = kDirtyOrLocking;
  if (fields[7] != "f") session.unfit = kTemporaryTables;
  return session;
}

Session OfSqlite(const Fields& fields, std::string_view value) {
  return {.syntax = {Product::kSqlite},
          .server = std::string(value.substr(fields[3].data() - value.data())),
          .schema = "main",
          .unfit = fields[1] != "0"   ? kTemporaryTables
                   : fields[2] != "0" ? kDirtyOrLocking
                                      : ""};
}

}  // namespace

std::optional<std::string_view> SessionSql(std::string_view kind) {
  if (kind == "mysql") return kMysqlSql;
  if (kind == "postgres") return kPostgresSql;
  return kind == "sqlite" ? std::optional(kSqliteSql) : std::nullopt;
}

Result<Session> Session::Parse(std::string_view value) {
  const Fields fields = Split(value, ' ');
  if (fields[0] == "mysql" && fields.size() >= 12) return OfMysql(fields);
  if (fields[0] == "postgres" && fields.size() >= 11) return OfPostgres(fields);
  if (fields[0] == "sqlite" && fields.size() >= 4) return OfSqlite(fields, value);
  return Error{"session is not the result of the SQL at /v1/query/session/KIND"};
}

bool Session::Carries(std::string_view text) const {
  if (charset == Charset::kUnicode) return true;
  const unsigned char beyond = charset == Charset::kAscii ? 0x80 : 0xf0;
  return std::ranges::all_of(text, [beyond](unsigned char c) { return c < beyond; });
}

Status Session::Means(const TableUse& use, const NamedTable& table) const {
  const auto same = [&table](std::string_view a, std::string_view b) {
    return table.names_ignore_case ? EqualsIgnoringCase(a, b) : a == b;
  };
  if (server.empty() || server != table.server) {
    return Error{read_only ? "the session is on a replica, and keysieve follows the primary"
                           : "the session is on another server or database than the guard"};
  }
  // PostgreSQL looks among its own tables first.
  const bool hidden =
      syntax.product == Product::kPostgres && use.schema.empty() && use.name.starts_with("pg_");
  if (hidden || !same(use.schema.empty() ? schema : use.schema, table.schema) ||
      !same(use.name, table.name)) {
    return Error{
        Cat("in this session the name does not surely mean ", table.schema, ".", table.name)};
  }
  return {};
}

}  // namespace keysieve::query
