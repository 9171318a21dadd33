#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <set>

#include "db/postgres/in_doubt.h"
#include "db/postgres/pgoutput.h"
#include "guard/change_feed.h"

namespace keysieve::postgres {

// The key for a value as the server prints it, unless that is not of the codec's type.
std::optional<Key> KeyFromText(const KeyCodec& codec, std::string_view text);

// Turns a decoded stream into changes for the sinks that follow its tables. Thread-safe.
class Followers final : public PgoutputListener {
 public:
  struct Watch {
    std::string table;             // Quoted, with its schema.
    std::set<uint32_t> relations;  // It and its partitions.
    std::string column;
    KeyCodec codec{KeyType::kInteger};
    std::string fingerprint;  // Of the catalog, from before all that was read.
  };

  explicit Followers(InDoubt& in_doubt) : in_doubt_(in_doubt) {}

  void Add(ChangeSink& sink, Watch watch);
  void Remove(ChangeSink& sink);
  // A new stream begins, of the log that has this number.
  void Restart(uint64_t segment);
  void LoseAll(const std::string& reason);

  std::vector<std::string> Tables();
  void LoseUnless(const std::string& table, std::string_view fingerprint);

  void OnBegin(uint32_t xid) override;
  void OnRow(const RowChange& change) override;
  void OnTruncate(uint32_t relation) override;
  void OnPosition(uint64_t lsn) override;

 private:
  // Calls `visit` for each follower. If that fails, the follower has lost changes and is dropped.
  void ForEach(const std::function<Status(ChangeSink&, const Watch&)>& visit);
  Status Deliver(const RowChange& change, const Watch& watch, ChangeSink& sink);

  InDoubt& in_doubt_;
  std::mutex mutex_;  // Guards all below.
  std::map<ChangeSink*, Watch> watches_;
  uint64_t segment_ = 0;
  std::optional<LogPosition> position_;  // Empty inside a transaction.
};

}  // namespace keysieve::postgres
