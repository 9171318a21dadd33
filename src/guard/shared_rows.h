#pragma once

#include <memory>

#include "guard/context.h"
#include "guard/flight.h"
#include "guard/ledger.h"

namespace keysieve {

// One guard's rows in the shared cache. Nothing there is ever invalidated. Instead each entry names
// the log position at which it was read, and whoever gets it asks its own ledger whether the key
// has changed since. So a slow fill, a lost write or a failover can cost a read, but cannot bring
// back an old row. Thread-safe.
class SharedRows : public std::enable_shared_from_this<SharedRows> {
 public:
  SharedRows(const GuardContext& context, Duration ttl) : context_(context), ttl_(ttl) {}

  // It must get each change before the memory caches do.
  Ledger& ledger() { return ledger_; }

  // Lands the flights whose rows are there, and submits the others to the budget. The flights must
  // have one source.
  void Read(Flights flights);
  void Evict(const Source& source, const Change& change);

 private:
  bool Complete(Flight& flight, const std::string& name, std::string_view entry) const;
  void Share(const std::string& name, const LogPosition& read_at, const std::string& row) const;

  const GuardContext context_;
  const Duration ttl_;
  Ledger ledger_;
};

}  // namespace keysieve
