#pragma once

#include <thread>

#include "db/mysql/client.h"
#include "db/mysql/dispatcher.h"

namespace keysieve::mysql {

// Looks at the stamps of a feed's tables about once a second, and has the Dispatcher report a gap
// for each that was written without the binlog. It finds shards that were made so too. The catalog
// can wait for a lock, so this has a thread of its own, and uses no connection of the feed's.
// Thread-safe.
class StampWatch {
 public:
  // No table that is followed has been made or written after these times, unless the log has it.
  struct Bounds {
    uint64_t created = 0;
    uint64_t updated = 0;
  };

  // `catch_up` is a fence. `is_up` tells whether the feed has its server.
  StampWatch(Client& client, Dispatcher& dispatcher, std::function<Status()> catch_up,
             std::function<bool()> is_up);

  // Before sinks begin with the tables, whose stamps are from before their columns were read.
  void Begin(const std::map<TableName, TableStamp>& stamps);
  // For the feed's thread. If the server cannot tell at once, that is left to the next look.
  std::optional<TableStamp> Peek(const TableName& name);
  Result<Bounds> bounds();

 private:
  void Count(const std::vector<TableName>& names);
  void Run(const std::stop_token& stop);
  Status Look() REQUIRES(mutex_);

  Client& client_;
  Dispatcher& dispatcher_;
  const std::function<Status()> catch_up_;
  const std::function<bool()> is_up_;
  TimePoint peeks_paid_until_;  // Of the feed's thread.

  Mutex mutex_;
  TimePoint looked_at_ GUARDED_BY(mutex_);
  Duration took_ GUARDED_BY(mutex_){};
  std::set<TableName> followed_ GUARDED_BY(mutex_);
  std::optional<Stamps> last_ GUARDED_BY(mutex_);
  std::jthread thread_;
};

}  // namespace keysieve::mysql
