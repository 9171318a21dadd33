#include "cli/suggest.h"

#include <algorithm>
#include <array>
#include <map>

#include "base/text.h"

namespace keysieve {
namespace {

using Names = std::vector<std::string>;

// Each is in lower case, without underscores.
constexpr auto kDeletionTimes =
    std::to_array<std::string_view>({"deletedat", "deletedon", "deleteddate", "deletedtime",
                                     "deletetime", "discardedat", "trashedat"});
constexpr auto kDeletionFlags =
    std::to_array<std::string_view>({"deleted", "isdeleted", "isdelete", "isdel", "delflag",
                                     "deleteflag", "deletedflag", "deletestatus"});
constexpr auto kSecretsAnywhere = std::to_array<std::string_view>(
    {"password", "passwd", "passphrase", "secret", "token", "apikey", "accesskey", "privatekey",
     "activationkey", "authkey", "sessionkey", "credential", "recoverycode", "cardnumber"});
// These count only as a word of the name: "pass" is in "passenger" too.
constexpr auto kSecretWords = std::to_array<std::string_view>(
    {"pass", "pwd", "salt", "otp", "totp", "pin", "ssn", "cvv", "cvc"});

std::string Squeezed(std::string_view name) {
  std::string squeezed = Lower(name);
  std::erase(squeezed, '_');
  return squeezed;
}

bool IsAmong(std::span<const std::string_view> names, std::string_view name) {
  return std::ranges::count(names, Squeezed(name)) > 0;
}

bool MarksDeletion(std::string_view column) {
  return IsAmong(kDeletionTimes, column) || IsAmong(kDeletionFlags, column);
}

bool LooksSecret(const std::string& column) {
  const auto is_in_it = [name = Squeezed(column)](std::string_view part) {
    return name.find(part) != std::string::npos;
  };
  return std::ranges::any_of(kSecretsAnywhere, is_in_it) ||
         std::ranges::any_of(Split(column, '_'),
                             [](auto word) { return IsAmong(kSecretWords, word); });
}

// Unique indexes of one column come first, and then the primary key. After a whole index come its
// leading columns, in case one of the others cannot be part of a key.
std::vector<Names> KeysToTry(const TableOutline& outline, const std::string& wanted) {
  const auto is_column = [&outline](const std::string& name) {
    return std::ranges::count(outline.columns, name, &TableOutline::Column::name) > 0;
  };
  if (is_column(wanted)) return {{wanted}};
  if (!wanted.empty()) {
    Names key;
    for (const std::string_view name : Split(wanted, ',')) key.emplace_back(Trim(name));
    return {key};
  }
  std::multimap<std::tuple<bool, bool, bool, bool>, const Index*, std::greater<>> ranked;
  for (const Index& index : outline.indexes) {
    const bool single = index.unique && index.parts.size() == 1;
    ranked.emplace(std::tuple(!index.partial, single, index.primary, index.unique), &index);
  }
  std::vector<Names> keys;
  for (const auto& [rank, index] : ranked) {
    Names key;
    for (const Index::Part& part : index->parts) {
      if (!is_column(part.column) || MarksDeletion(part.column)) break;
      key.push_back(part.column);
    }
    for (; !key.empty(); key.pop_back()) keys.push_back(key);
  }
  return keys;
}

// A column's default as a literal, if it is one. MySQL shows a text without its quotes, and
// PostgreSQL with a cast.
std::optional<std::string> LiteralOf(const std::string& shown) {
  const std::string value = shown.substr(0, shown.find("::"));
  const std::string lower = Lower(value);
  if (value.empty() || lower == "null" || lower.starts_with("current_") || value.ends_with(')'))
    return std::nullopt;
  const bool bare = lower == "true" || lower == "false" || ParseNumber<int64_t>(value);
  return bare || value.ends_with('\'') ? value : Quote(value, '\'');
}

// A new row is live, so it has the column's default. The first condition that the database takes is
// the one for the column's type and the key's index.
Names ConditionsToTry(const TableOutline& outline) {
  Names conditions;
  for (const auto& [column, nullable, default_value] : outline.columns) {
    if (!MarksDeletion(column)) continue;
    const std::optional<std::string> given = LiteralOf(default_value);
    if (IsAmong(kDeletionTimes, column) && nullable && !given) {
      conditions.push_back(column + " IS NULL");
      continue;
    }
    for (const std::string& live : given ? Names{*given} : Names{"0", "false", "'0'"}) {
      if (nullable) conditions.push_back(Cat(column, " = ", live, " OR ", column, " IS NULL"));
      conditions.push_back(Cat(column, " = ", live));
    }
  }
  return conditions;
}

Result<Suggestion> ChooseKeyAndCondition(Database& database, const std::string& table,
                                         std::span<const Names> keys, const Names& conditions) {
  Error first{Cat(table, " has no index to take a key from; name the key's columns with --key")};
  for (const Names& key : keys) {
    const Status opened = database.Open({table, key}).status();
    const auto where = std::ranges::find_if(conditions, [&](const std::string& each) {
      return database.Open({.table = table, .key = key, .where = each}).ok();
    });
    if (opened.ok() || where != conditions.end()) {
      return Suggestion{key, where == conditions.end() ? "" : *where, !opened.ok()};
    }
    if (&key == keys.data()) first = opened.error();
  }
  return first;
}

}  // namespace

Result<Suggestion> Suggest(Database& database, const std::string& table, const std::string& key) {
  KS_ASSIGN(const TableOutline outline, database.Outline(table));
  KS_ASSIGN(Suggestion suggestion, ChooseKeyAndCondition(database, table, KeysToTry(outline, key),
                                                         ConditionsToTry(outline)));
  for (const auto& [column, nullable, default_value] : outline.columns) {
    const bool secret = LooksSecret(column) && std::ranges::count(suggestion.key, column) == 0;
    (secret ? suggestion.secrets : suggestion.columns).push_back(column);
  }
  return suggestion;
}

}  // namespace keysieve
