#pragma once

#include "daemon/databases.h"
#include "sync/builder.h"
#include "sync/reports.h"

namespace keysieve {

// All that differs between a guard of one table and a sharded one, for its RunningGuard.
struct RunningTables {
  // `shared` may be null.
  static std::unique_ptr<RunningTables> For(const GuardOptions& options, Databases& databases,
                                            CacheMemory& memory, SharedCache* shared,
                                            const std::string& state_dir);
  virtual ~RunningTables() = default;

  // Of its own jobs. Each may be called again.
  virtual void Start() {}
  virtual void Stop() {}
  virtual void AddTo(GuardReport& /*report*/) const {}

  std::shared_ptr<Guard> guard;
  std::unique_ptr<Builder> builder;  // For the Rebuilder to take.
  Scheduler* scheduler = nullptr;    // For the guard's jobs.
};

}  // namespace keysieve
