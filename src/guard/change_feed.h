#pragma once

#include <memory>
#include <span>
#include <string>

#include "base/clock.h"
#include "guard/source.h"

namespace keysieve {

// A change of key is a kDelete and a kInsert.
struct Change {
  enum class Kind { kInsert, kUpdate, kDelete };
  Kind kind;
  Key key;
  bool counted = true;  // False for an insert that is likely a repeat.
};

// Receives one table's changes, from any thread. Changes may repeat, and may never commit.
class ChangeSink {
 public:
  virtual ~ChangeSink() = default;
  virtual void Apply(std::span<const Change> changes) = 0;
  // Rows were updated or deleted, and their keys are not known.
  virtual void DropRows() = 0;
  // Inserts may have been missed, or the schema changed. The feed owes this sink nothing more
  // until the next Follow().
  virtual void Lose(const std::string& reason) = 0;
};

// A database's change log, shared by all its guards. Thread-safe.
class ChangeFeed {
 public:
  virtual ~ChangeFeed() = default;

  // Opens the table. From the return on, each change to it reaches `sink`, with keys made by the
  // returned source's codec, or else sink.Lose() is called. Calling again for a sink renews that.
  // The sink must outlive the feed.
  virtual Result<std::shared_ptr<Source>> Follow(const TableSpec& spec, ChangeSink& sink) = 0;

  // Succeeds once the sinks have been told all about every commit that returned before the call.
  // One thread at a time calls this.
  virtual Status CatchUp(Duration timeout) = 0;
};

}  // namespace keysieve
