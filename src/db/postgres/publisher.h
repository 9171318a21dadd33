#pragma once

#include "base/mutex.h"
#include "db/postgres/publication.h"

namespace keysieve::postgres {

// Sees to it that the feed's tables are published. Unless it `manages` the publication, it changes
// nothing, and fails with the SQL for an operator. Thread-safe.
//
// It changes nothing during a restore either:
//   1. The restore drops the publication, and makes the tables and their indexes again.
//   2. It makes the publication and adds the tables, which fails if we have done so first.
class Publisher {
 public:
  explicit Publisher(bool manages) : manages_(manages) {}

  // Returns the table's name.
  Result<std::string> Publish(Connection& connection, const TableSpec& spec);
  // Only the publication itself.
  Status Create(Connection& connection);

 private:
  Status Complete(Connection& connection, const std::function<Result<Unpublished>()>& find);
  void WithdrawHarmed(Connection& connection);
  Status CheckNoRestore(Connection& connection);
  Status Remember(Connection& connection, bool is_ours);

  const bool manages_;
  Mutex mutex_;
  // The id of the last publication that no restore was filling. Empty if there has been none.
  std::string settled_ GUARDED_BY(mutex_);
};

}  // namespace keysieve::postgres
