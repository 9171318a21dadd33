#include "db/table.h"

#include <algorithm>

#include "base/text.h"

namespace keysieve {

std::string SqlTable::RowsAfter(std::string_view last) const {
  return Cat(key_expression, last.empty() ? " IS NOT NULL" : Cat(" ", greater, " ", last),
             condition.empty() ? "" : " AND ", condition, " ORDER BY ", key_expression, order);
}

Result<ChosenColumns> ChooseColumns(std::span<const std::string> names, const TableSpec& spec,
                                    const std::string& table) {
  const auto find = [names](const std::string& wanted, const std::string& in) -> Result<size_t> {
    auto found = std::ranges::find(names, wanted);
    if (found == names.end()) found = std::ranges::find(names, Lower(wanted), Lower);
    if (found != names.end()) return static_cast<size_t>(found - names.begin());
    return Error{Cat("table ", in, " has no column ", Quote(wanted, '"'), "; its columns are ",
                     Join(names, ", "))};
  };
  ChosenColumns chosen{};
  KS_ASSIGN(chosen.key, find(spec.key, table));
  const auto serve = [&chosen](size_t position) {
    if (std::ranges::count(chosen.served, position) == 0) chosen.served.push_back(position);
  };
  for (const std::string& wanted : spec.columns.empty() ? std::vector{spec.key} : spec.columns) {
    if (wanted == "*") {
      for (size_t i = 0; i < names.size(); ++i) serve(i);
    } else {
      KS_ASSIGN(const size_t position, find(wanted, spec.table));
      serve(position);
    }
  }
  return chosen;
}

constexpr std::string_view kLocked = " is locked by another session; its guard will wait for it";

Error TableIsLocked(const std::string& table) { return Error{Cat(table, kLocked)}; }
bool IsTableLocked(const Error& error) { return error.message.ends_with(kLocked); }

// Other guards may be waiting for their turn to scan. So it waits for a lock only as long as it
// would take to get this far again, and at least 2 s.
Status ScanPatience::After(const Error& failure, bool met_lock, TimePoint first_try,
                           TimePoint now) const {
  const Duration for_lock = std::max<Duration>(std::chrono::seconds(2), first_try - scan_began);
  if (now - first_try < (met_lock ? std::min(most, for_lock) : most)) return {};
  return met_lock ? TableIsLocked(table) : failure;
}

Error KeyHasChanged(const std::string& table, const std::string& column) {
  return Error{Cat("column ", table, ".", column,
                   " has changed its type or collation; the guard needs a rebuild, which starts by "
                   "itself unless database.feed = \"none\"")};
}

Error NoUniqueIndex(const std::string& table, const std::string& column,
                    const std::string& quoted_table, char quote) {
  return Error{Cat("column ", table, ".", column,
                   " has no unique index of its own; make one with: CREATE UNIQUE INDEX ",
                   Quote(Cat(table, "_", column, "_key"), quote), " ON ", quoted_table, " (",
                   Quote(column, quote), ");")};
}

}  // namespace keysieve
