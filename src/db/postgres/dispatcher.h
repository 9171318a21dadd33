#pragma once

#include "db/postgres/invisible_commits.h"
#include "db/postgres/pgoutput.h"
#include "db/subscribers.h"

namespace keysieve::postgres {

struct Watch {
  std::string table;                 // Quoted, with its schema.
  std::vector<std::string> columns;  // Of the key, in the server's encoding.
  KeyCodec codec{KeyType::kInteger};
  std::string fingerprint;  // Of the catalog, from before all that was read.
  bool unique = true;
  bool conditional = false;
  std::string index_shape;
  std::set<std::string> mutable_types;
  bool may_have_full_identity = true;
};

// What the catalog says of a table now.
struct Catalogued {
  std::string fingerprint;
  std::set<std::string> index_shapes;
};

// Turns the decoded stream into changes for the feed's sinks, which it indexes by relation. Only
// the feed's thread calls Restart() and the listener's methods; any thread calls the others.
class Dispatcher final : public Subscribers<uint32_t, Watch>, public PgoutputListener {
 public:
  explicit Dispatcher(InvisibleCommits& invisible) : invisible_(invisible) {}

  // `relations` are the table and its partitions.
  void Follow(ChangeSink& sink, std::set<uint32_t> relations, const Watch& watch);
  std::vector<std::string> TableNames();
  std::set<std::string> MutableTypes();
  // Reports a gap for each of these tables whose fingerprint has changed, or whose index is gone.
  void CheckFingerprints(const std::map<std::string, Catalogued>& by_table);

  // A new stream begins, of the log that has this number.
  void Restart(uint64_t segment);
  std::set<std::string> KeyColumns(uint32_t relation) override;
  void OnBegin(uint32_t xid) override;
  void OnRow(const RowChange& change) override;
  void OnTruncate(uint32_t relation) override;
  void OnLostRows(uint32_t relation) override;
  void OnPosition(uint64_t lsn) override { ReportPosition({segment_, lsn}); }

 private:
  Status Deliver(const RowChange& change, const Watch& watch, ChangeSink& sink);

  InvisibleCommits& invisible_;
  uint64_t segment_ = 0;

  // By relation. They outlast their sinks, so that a sink which comes back after a gap does not
  // meet another for the rows that were streamed meanwhile.
  Mutex columns_mutex_;
  std::map<uint32_t, std::set<std::string>> key_columns_ GUARDED_BY(columns_mutex_);
};

}  // namespace keysieve::postgres
