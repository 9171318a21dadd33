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
  virtual void OnChanges(std::span<const Change> changes) = 0;
  // Rows were updated or deleted, and their keys are not known.
  virtual void OnUnknownRows() = 0;
  // Inserts may have been missed, or the schema changed. The feed owes this sink nothing more
  // until the next Follow().
  virtual void OnGap(const std::string& reason) = 0;

  // All changes up to `position` have been reported, and none past it.
  virtual void OnPosition(const LogPosition& /*position*/) {}
};

// A database's change log, shared by all its guards. Thread-safe.
class ChangeFeed {
 public:
  virtual ~ChangeFeed() = default;

  // Opens the table. From the return on, each change to it reaches `sink`, with keys made by the
  // returned source's codec, or else sink.OnGap() is called. Calling again for a sink renews that.
  // The sink must last until Unfollow() has returned.
  virtual Result<std::shared_ptr<Source>> Follow(const TableSpec& spec, ChangeSink& sink) = 0;
  virtual void Unfollow(ChangeSink& sink) = 0;

  // Succeeds once the sinks have been told all about every commit that returned before the call.
  // One thread at a time calls this.
  virtual Status CatchUp(Duration timeout) = 0;

  // Catches up, and returns that place in a form that a later process can replay from.
  virtual Result<std::string> Bookmark() { return Error{"this feed cannot be replayed"}; }

  // Tells `sink` what a follower of the table was told from `bookmark` until the call. Fails unless
  // the log is provably the same.
  virtual Status Replay(const TableSpec& /*spec*/, const std::string& /*bookmark*/,
                        ChangeSink& /*sink*/, const std::stop_token& /*stop*/) {
    return Error{"this feed cannot be replayed"};
  }
};

}  // namespace keysieve
