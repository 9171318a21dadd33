#pragma once

#include <map>

#include "guard/guard.h"
#include "query/session.h"

namespace keysieve::query {

// A statement finds no row if all of these keys are absent.
struct Probe {
  Guard* guard;
  std::shared_ptr<Source> source;  // For which the keys were worked out.
  TableUse table;
  std::vector<std::string> keys;
};

// Why keysieve cannot answer a statement.
struct Refusal {
  std::string reason;
  Duration pause{0};           // For how long asking again is pointless, whatever the parameters.
  bool uncovered = false;      // No guard covers it, so the operator should hear of it.
  Guard* untrusted = nullptr;  // One that has its table, and cannot answer now.
};

inline constexpr Duration kPauseWithoutGuard = std::chrono::seconds(10);

// The guards by their tables' names. Thread-safe once it is filled.
class GuardedTables {
 public:
  // It must outlive this.
  void Add(Guard& guard);

  // One for each guard that could answer. If there is none, `refusal` says why.
  std::vector<Probe> ProbesFor(const Session& session, const Select& select,
                               Refusal& refusal) const;

 private:
  std::multimap<std::string, Guard*> by_table_;  // In lower case.
  std::vector<Guard*> sharded_;
};

// The source's table that `use` means in the session. An empty name stands for any.
Result<NamedTable> FindTable(const Session& session, const TableUse& use, const Source& source);

}  // namespace keysieve::query
