#include "db/database.h"

#include <algorithm>

#include "base/text.h"

namespace keysieve {
namespace {

class SilentFeed final : public ChangeFeed {
 public:
  explicit SilentFeed(Database& database) : database_(database) {}

  Result<std::shared_ptr<Source>> Follow(const TableSpec& spec, ChangeSink& /*sink*/) override {
    return database_.Open(spec);
  }
  void Unfollow(ChangeSink& /*sink*/) override {}
  Status CatchUp(Duration /*timeout*/) override { return {}; }

 private:
  Database& database_;
};

}  // namespace

std::unique_ptr<ChangeFeed> NewSilentFeed(Database& database) {
  return std::make_unique<SilentFeed>(database);
}

Result<size_t> FindColumn(std::span<const std::string> names, const std::string& wanted,
                          const std::string& table) {
  auto found = std::ranges::find(names, wanted);
  if (found == names.end()) {
    found = std::ranges::find(names, Lower(wanted), [](const auto& name) { return Lower(name); });
  }
  if (found != names.end()) return static_cast<size_t>(found - names.begin());
  return Error{Cat("table ", table, " has no column ", Quote(wanted, '"'), "; its columns are ",
                   Join(names, ", "))};
}

Error NoUniqueIndex(const std::string& table, const std::string& column,
                    const std::string& quoted_table, char quote) {
  return Error{Cat("column ", table, ".", column,
                   " has no unique index of its own; make one with: CREATE UNIQUE INDEX ",
                   Quote(Cat(table, "_", column, "_key"), quote), " ON ", quoted_table, " (",
                   Quote(column, quote), ");")};
}

Result<std::vector<size_t>> ServedColumns(std::span<const std::string> names,
                                          const TableSpec& spec) {
  std::vector<size_t> served;
  const auto serve = [&served](size_t position) {
    if (std::ranges::count(served, position) == 0) served.push_back(position);
  };
  for (const std::string& wanted : spec.columns.empty() ? std::vector{spec.key} : spec.columns) {
    if (wanted == "*") {
      for (size_t i = 0; i < names.size(); ++i) serve(i);
    } else {
      KS_ASSIGN(const size_t position, FindColumn(names, wanted, spec.table));
      serve(position);
    }
  }
  return served;
}

}  // namespace keysieve
