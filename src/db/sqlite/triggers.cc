#include "db/sqlite/triggers.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "db/sql_source.h"
#include "db/sqlite/write_alone.h"

namespace keysieve::sqlite {
namespace {

struct Trigger {
  std::string name;
  std::string sql;
};

// The log trims itself, so it stays small while no daemon runs and the daemon takes no write lock.
// Its last row is never deleted, so `seq` never repeats. By `nonce` a reader tells that the row it
// read last is still the same, and so that the file was not put back to an older copy.
constexpr std::string_view kLogSchema = R"sql(
CREATE TABLE IF NOT EXISTS keysieve_log (
  seq INTEGER PRIMARY KEY, nonce INTEGER, subject TEXT, operation INTEGER, key);
CREATE TRIGGER IF NOT EXISTS keysieve_log_trim AFTER INSERT ON keysieve_log
WHEN NEW.seq % 1024 = 0 BEGIN DELETE FROM keysieve_log WHERE seq < NEW.seq - 100000; END;
)sql";

// What a dropped column reads as. It is no key of any type.
constexpr std::string_view kDropped = "1e-300";

// SQL for the key of the row that `row` names, with its dot. One of several columns is joined as
// JoinSpellings() would, with bytes in hex.
std::string KeyIn(const Table& table, std::string_view row) {
  if (table.key.size() == 1) return Cat(row, Quote(table.key[0].name, '"'));
  std::vector<std::string> tests;
  std::vector<std::string> texts;
  for (size_t i = 0; i < table.key.size(); ++i) {
    const KeyCodec& codec = table.codec.parts()[i];
    std::string value = Cat(row, Quote(table.key[i].name, '"'));
    tests.push_back(IsOfType(value, codec));
    if (codec.type() != KeyType::kText) {
      value = codec.is_integer() ? Cat("CAST(", value, " AS INTEGER)") : Cat("hex(", value, ")");
    } else if (i + 1 < table.key.size()) {
      value = Cat("replace(replace(", value, ", '%', '%25'), ':', '%3A')");
    }
    texts.push_back(value);
  }
  return Cat("CASE WHEN ", Join(tests, " AND "), " THEN ", Join(texts, " || ':' || "), " END");
}

// Whether the rows that share a value of this index share their key too.
bool IsOfKey(const Index& index, const Table& table) {
  for (size_t i = 0; i < table.key.size(); ++i) {
    const auto part = std::ranges::find(index.parts, table.key[i].name, &Index::Part::column);
    if (part == index.parts.end() || part->collation != table.collations[i]) return false;
  }
  return true;
}

// Whether CREATE INDEX made it, and no constraint.
bool CanDrop(const Index& index) {
  return !index.name.empty() && !index.name.starts_with("sqlite_autoindex_");
}

// Those of `columns` that DROP COLUMN accepts, once their indexes are dropped.
std::vector<std::string> Droppable(const Table& table, std::vector<std::string> columns) {
  for (const Index& index : table.indexes) {
    if (CanDrop(index)) continue;
    for (const Index::Part& part : index.parts) std::erase(columns, part.column);
  }
  return columns;
}

// DROP COLUMN fails if it leaves a trigger with a name that means nothing. So a statement that
// names such columns selects from this stand-in for `row`, and names them only in subqueries. There
// SQLite looks for a name in the real row first.
std::string StandIn(std::string_view row, std::span<const std::string> columns) {
  std::set<std::string> values;
  for (const std::string& column : columns)
    values.insert(Cat(kDropped, " AS ", Quote(column, '"')));
  return Cat("(SELECT ", Join(std::vector(values.begin(), values.end()), ", "), ") AS ", row);
}

std::string Number(Operation operation) { return Cat(static_cast<int64_t>(operation)); }

// A statement that logs `key`, once for each row of `rest`.
std::string Logging(const Table& table, const std::string& operation, const std::string& key,
                    const std::string& rest = "") {
  return Cat(" INSERT INTO keysieve_log (nonce, subject, operation, key) SELECT random(), ",
             Quote(SubjectOf(table), '\''), ", ", operation, ", ", key, rest, ";");
}

// Logs the key of `row`, which is OLD or NEW.
std::string LoggingKey(const Table& table, Operation operation, const std::string& row,
                       bool only_if_moved = false) {
  const std::string key = KeyIn(table, row + ".");
  const std::string moved =
      Cat(KeyIn(table, "OLD."), " IS NOT ", KeyIn(table, "NEW."), " COLLATE BINARY");
  const std::vector<std::string> columns = Droppable(table, NamesOf(table.key));
  if (columns.empty())
    return Logging(table, Number(operation), key, only_if_moved ? " WHERE " + moved : "");
  const std::string rows = only_if_moved
                               ? Cat(StandIn("OLD", columns), ", ", StandIn("NEW", columns),
                                     " WHERE (SELECT ", moved, ")")
                               : StandIn(row, columns);
  // So a stand-in is never taken for a key.
  const std::string checked =
      Cat("CASE (SELECT +", row, ".", Quote(columns[0], '"'), ") WHEN ", kDropped, " THEN ",
          Number(Operation::kNoKey), " ELSE ", Number(operation), " END");
  return Logging(table, checked, Cat("(SELECT ", key, ")"), " FROM " + rows);
}

// Logs the row that has the new one's values in a unique index.
std::string LoggingMatch(const Table& table, const Index& index) {
  std::vector<std::string> named = NamesOf(table.key);
  for (const Index::Part& part : index.parts) named.push_back(part.column);
  const std::vector<std::string> columns = Droppable(table, named);
  const bool fixed = columns.empty() && !CanDrop(index);
  const std::string other = fixed ? "other." : "";  // A bare name falls back on the stand-in.
  std::vector<std::string> tests;
  for (const auto& [column, descending, prefix, collation] : index.parts) {
    const std::string name = Quote(column, '"');
    tests.push_back(Cat(other, name, " = NEW.", name, " COLLATE ", Quote(collation, '"')));
  }
  const std::string match =
      Cat(" FROM ", Quote(table.name, '"'), " AS other WHERE ", Join(tests, " AND "));
  const std::string update = Number(Operation::kUpdate);
  if (fixed) return Logging(table, update, KeyIn(table, other), match);

  std::string found = Cat("EXISTS (SELECT 1", match, ")");
  if (CanDrop(index)) {  // Without it, each write would scan the table.
    found =
        Cat("CASE WHEN EXISTS (SELECT 1 FROM sqlite_master WHERE name = ", Quote(index.name, '\''),
            ") THEN ", found, " END");
  }
  return Logging(table, update, Cat("(SELECT ", KeyIn(table, other), match, ")"),
                 Cat(columns.empty() ? "" : " FROM " + StandIn("NEW", columns), " WHERE ", found));
}

// OR REPLACE deletes the rows that are in its way without firing their triggers. So before each
// write, the rows that share a unique value with the new one are logged as updated.
std::string LoggingDisplaced(const Table& table) {
  const std::string unknown = Number(Operation::kUnknownRows);
  std::string statements;
  for (const Index& index : table.indexes) {
    if (!index.unique || (index.parts.size() == table.key.size() && IsOfKey(index, table)))
      continue;
    for (const Index::Part& part : index.parts) {
      // Such rows could only be found by a scan. A generated value is not yet known.
      if (part.column.empty() || index.partial || table.generated.contains(part.column))
        return Logging(table, unknown, "NULL");
      if (!table.defaulted.contains(part.column)) continue;
      // Nor is a default, which may differ each time.
      const std::vector<std::string> columns = Droppable(table, {part.column});
      statements += Logging(table, unknown, "NULL",
                            Cat(columns.empty() ? "" : " FROM " + StandIn("NEW", columns),
                                " WHERE (SELECT NEW.", Quote(part.column, '"'), " IS NULL)"));
    }
    statements += LoggingMatch(table, index);
  }
  return statements;
}

// Each change to their text makes the next release write to users' files.
std::vector<Trigger> TriggersFor(const Table& table) {
  using enum Operation;
  constexpr bool kIfMoved = true;
  std::vector<Trigger> triggers;
  const auto add = [&](std::string_view event, const std::string& body) {
    if (body.empty()) return;
    const std::string name = Cat("keysieve ", SubjectOf(table), " ", Lower(event));
    triggers.push_back({name, Cat("CREATE TRIGGER ", Quote(name, '"'), " ", event, " ON ",
                                  Quote(table.name, '"'), " BEGIN", body, " END")});
  };
  add("BEFORE INSERT", LoggingDisplaced(table));
  // A foreign key's action runs before the AFTER triggers, and can end the statement by FAIL with
  // the row changed. Not UPDATE OF, which misses SET rowid = ...
  add("BEFORE UPDATE", LoggingDisplaced(table) + LoggingKey(table, kUpdate, "OLD") +
                           LoggingKey(table, kMayInsert, "NEW", kIfMoved));
  add("BEFORE DELETE", LoggingKey(table, kDelete, "OLD"));
  add("AFTER INSERT", LoggingKey(table, kInsert, "NEW"));
  add("AFTER UPDATE",
      LoggingKey(table, kDelete, "OLD", kIfMoved) + LoggingKey(table, kInsert, "NEW", kIfMoved));
  return triggers;
}

// SQLite does not check a new trigger's names, so the table is described in the same transaction.
Status Install(Connection& connection, const TableSpec& spec) {
  KS_ASSIGN(const Table table, DescribeTable(connection, spec));
  KS_ASSIGN(const bool installed, Installed(connection, table));
  if (installed) return {};
  KS_ASSIGN(const int64_t before, connection.Integer("PRAGMA schema_version"));
  KS_TRY(connection.Execute(std::string(kLogSchema)));
  // By name, because a renamed table takes its triggers along.
  KS_ASSIGN(const auto old,
            connection.Strings("SELECT name FROM sqlite_master WHERE type = 'trigger'"
                               " AND instr(name, 'keysieve ' || ?1 || ' ') = 1",
                               {std::string_view(SubjectOf(table))}));
  for (const std::string& name : old)
    KS_TRY(connection.Execute("DROP TRIGGER " + Quote(name, '"')));
  for (const Trigger& trigger : TriggersFor(table)) KS_TRY(connection.Execute(trigger.sql));
  KS_ASSIGN(const int64_t after, connection.Integer("PRAGMA schema_version"));
  return connection.Execute(
      Cat("INSERT INTO keysieve_log (nonce, key) VALUES (random(), '", before, " ", after, "')"));
}

}  // namespace

std::string SubjectOf(const Table& table) {
  return Cat(table.name, "(", Join(NamesOf(table.key), ", "), ")");
}

std::optional<Key> LoggedKey(const Table& table, const Value& value) {
  if (table.key.size() == 1) return table.PartOf(0, value);
  const auto* joined = std::get_if<std::string_view>(&value);
  const auto texts = SplitSpelling(joined != nullptr ? *joined : "", table.key.size());
  Key key;
  const bool known =
      texts.ok() && ReadKey(table.key.size(), key, [&](size_t i, Key& part) {
        const KeyCodec& codec = table.codec.parts()[i];
        const std::string& text = (*texts)[i];
        const bool in_hex = !codec.is_integer() && codec.type() != KeyType::kText;
        return ParsePrinted(codec, in_hex ? "\\x" + text : text, BytesAs::kHex, part);
      });
  return known ? std::optional(std::move(key)) : std::nullopt;
}

Result<bool> HasLog(Connection& connection) {
  KS_ASSIGN(const int64_t logs,
            connection.Integer("SELECT count(*) FROM sqlite_master WHERE name = 'keysieve_log'"));
  return logs != 0;
}

// SQLite fires the newest trigger first. An application's trigger can end the statement and keep
// its row, by RAISE(IGNORE) or RAISE(FAIL), so ours count only if they are newer than all of those.
Result<bool> Installed(Connection& connection, const Table& table) {
  constexpr const char* kNewest = R"sql(
    WITH triggers AS (SELECT rowid AS age, name, sql FROM sqlite_master
      WHERE type = 'trigger' AND tbl_name = ?1 COLLATE NOCASE)
    SELECT sql FROM triggers
    WHERE age > (SELECT ifnull(max(age), 0) FROM triggers WHERE name NOT GLOB 'keysieve *'))sql";
  KS_ASSIGN(const auto newest, connection.Strings(kNewest, {table.name}));
  const auto missing = [&](const Trigger& trigger) {
    return std::ranges::count(newest, trigger.sql) == 0;
  };
  if (std::ranges::any_of(TriggersFor(table), missing)) return false;
  KS_ASSIGN(const int64_t log_parts,
            connection.Integer("SELECT count(*) FROM sqlite_master"
                               " WHERE name IN ('keysieve_log', 'keysieve_log_trim')"));
  if (log_parts != 2) return false;
  KS_ASSIGN(const int64_t rows, connection.Integer("SELECT EXISTS (SELECT 1 FROM keysieve_log)"));
  return rows != 0;
}

Status InstallTriggers(Connection& connection, const TableSpec& spec) {
  KS_ASSIGN(const Table table, DescribeTable(connection, spec));
  KS_ASSIGN(const bool installed, Installed(connection, table));
  if (installed) return {};
  const Status status = WriteAlone(connection, std::chrono::milliseconds(200),
                                   [&] { return Install(connection, spec); });
  if (status.ok()) return {};
  const Error& cause = status.error();
  return Error{
      Cat("cannot add the triggers that report changes to ", table.name, ": ", cause.message,
          "; keysieve needs to write to the file once, or else ", "set database.feed = \"none\""),
      cause.kind};
}

Result<int64_t> VersionAfterInstalls(Connection& connection, int64_t version, int64_t seq) {
  constexpr const char* kInstalls = R"sql(
    SELECT CAST(key AS INTEGER), CAST(substr(key, instr(key, ' ')) AS INTEGER) FROM keysieve_log
    WHERE seq > ? AND subject IS NULL AND key IS NOT NULL ORDER BY seq)sql";
  KS_ASSIGN(const bool has_log, HasLog(connection));
  if (!has_log) return version;
  const std::array<Value, 1> after = {seq};
  KS_TRY(connection.Query(kInstalls, after, [&](const Row& row) {
    if (row.integer(0) == version) version = row.integer(1);
  }));
  return version;
}

Result<std::vector<std::string>> RemoveTriggersAndLog(Connection& connection, Duration patience) {
  // The triggers come first. A user's objects may have similar names.
  constexpr const char* kDrops = R"sql(
    SELECT printf('DROP %s "%w";', upper(type), name) FROM sqlite_master
    WHERE (name GLOB 'keysieve *' AND type = 'trigger' AND instr(sql, '(nonce, subject, operation, key)'))
      OR (name = 'keysieve_log_trim' AND type = 'trigger' AND instr(sql, 'NEW.seq % 1024'))
      OR (name = 'keysieve_log' AND type = 'table' AND instr(sql, 'nonce') AND instr(sql, 'subject'))
    ORDER BY type DESC, name)sql";
  KS_ASSIGN(auto drops, connection.Strings(kDrops));
  if (drops.empty()) return drops;
  const Status status = WriteAlone(connection, patience, [&]() -> Status {
    KS_ASSIGN(drops, connection.Strings(kDrops));
    for (const std::string& drop : drops) KS_TRY(connection.Execute(drop));
    return {};
  });
  if (status.ok()) return drops;
  return Error{Cat("cannot remove the triggers and keysieve_log: ", status.error().message,
                   "; nothing was changed, so try again once the file can be written")};
}

}  // namespace keysieve::sqlite
