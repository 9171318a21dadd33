#include "db/sqlite/triggers.h"

#include <algorithm>

#include "base/text.h"
#include "db/sql_source.h"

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
INSERT INTO keysieve_log (nonce) VALUES (random());
)sql";

// SQL for the key of the row named `row`. One of several columns is joined as JoinSpellings()
// would, with bytes in hex.
std::string KeyIn(const Table& table, std::string_view row) {
  if (table.key.size() == 1) return Cat(row, ".", Quote(table.key[0].name, '"'));
  std::vector<std::string> tests;
  std::vector<std::string> texts;
  for (size_t i = 0; i < table.key.size(); ++i) {
    const KeyCodec& codec = table.codec.parts()[i];
    std::string value = Cat(row, ".", Quote(table.key[i].name, '"'));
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

// A statement that logs `key`, once for each row of `rest`.
std::string Logging(const Table& table, Operation operation, const std::string& key,
                    const std::string& rest = "") {
  return Cat(" INSERT INTO keysieve_log (nonce, subject, operation, key) SELECT random(), ",
             Quote(SubjectOf(table), '\''), ", ", static_cast<int64_t>(operation), ", ", key, rest,
             ";");
}

// OR REPLACE deletes the rows that are in its way without firing their triggers. So before each
// write, the rows that share a unique value with the new one are logged as updated.
std::string LoggingDisplaced(const Table& table) {
  std::string statements;
  for (const Index& index : table.indexes) {
    if (!index.unique || (index.parts.size() == table.key.size() && IsOfKey(index, table)))
      continue;
    std::vector<std::string> matches;
    for (const auto& [column, descending, prefix, collation] : index.parts) {
      const std::string name = Quote(column, '"');
      matches.push_back(Cat("other.", name, " = NEW.", name, " COLLATE ", Quote(collation, '"')));
      // Such rows could only be found by a scan.
      if (column.empty() || index.partial) return Logging(table, Operation::kUnknownRows, "NULL");
    }
    statements +=
        Logging(table, Operation::kUpdate, KeyIn(table, "other"),
                Cat(" FROM ", Quote(table.name, '"'), " AS other WHERE ", Join(matches, " AND ")));
  }
  return statements;
}

std::vector<Trigger> TriggersFor(const Table& table) {
  const std::string old_key = KeyIn(table, "OLD");
  const std::string new_key = KeyIn(table, "NEW");
  const std::string moved = Cat(old_key, " IS NOT ", new_key, " COLLATE BINARY");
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
  add("BEFORE UPDATE", LoggingDisplaced(table) + Logging(table, Operation::kUpdate, old_key) +
                           Logging(table, Operation::kMayInsert, new_key, Cat(" WHERE ", moved)));
  add("BEFORE DELETE", Logging(table, Operation::kDelete, old_key));
  add("AFTER INSERT", Logging(table, Operation::kInsert, new_key));
  add("AFTER UPDATE", Logging(table, Operation::kDelete, old_key, Cat(" WHERE ", moved)) +
                          Logging(table, Operation::kInsert, new_key, Cat(" WHERE ", moved)));
  return triggers;
}

Status Install(Connection& connection, const Table& table) {
  KS_TRY(connection.Execute(std::string(kLogSchema)));
  // By name, because a renamed table takes its triggers along.
  KS_ASSIGN(const auto old,
            connection.Strings("SELECT name FROM sqlite_master WHERE type = 'trigger'"
                               " AND instr(name, 'keysieve ' || ?1 || ' ') = 1",
                               {std::string_view(SubjectOf(table))}));
  for (const std::string& name : old)
    KS_TRY(connection.Execute("DROP TRIGGER " + Quote(name, '"')));
  for (const Trigger& trigger : TriggersFor(table)) KS_TRY(connection.Execute(trigger.sql));
  return {};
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

Status InstallTriggers(Connection& connection, const Table& table) {
  KS_ASSIGN(const bool installed, Installed(connection, table));
  if (installed) return {};
  const Status status =
      connection.InTransaction("BEGIN IMMEDIATE", [&] { return Install(connection, table); });
  if (status.ok()) return {};
  return Error{Cat("cannot add the triggers that report changes to ", table.name, ": ",
                   status.error().message, "; keysieve needs to write to the file once, or else ",
                   "set database.feed = \"none\"")};
}

}  // namespace keysieve::sqlite
