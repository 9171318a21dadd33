#pragma once

#include <memory>
#include <string>

#include "base/clock.h"
#include "guard/source.h"

namespace keysieve {

// A database's change log, shared by all its guards. Each database implements it; builds have it
// follow their tables, and the fence has it catch up. Thread-safe.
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

// For a table without a log: it opens tables, and reports nothing.
class NoFeed final : public ChangeFeed {
 public:
  using Open = std::function<Result<std::shared_ptr<Source>>(const TableSpec&)>;
  explicit NoFeed(Open open) : open_(std::move(open)) {}

  Result<std::shared_ptr<Source>> Follow(const TableSpec& spec, ChangeSink& /*sink*/) override {
    return open_(spec);
  }
  void Unfollow(ChangeSink& /*sink*/) override {}
  Status CatchUp(Duration /*timeout*/) override { return {}; }

 private:
  const Open open_;
};

}  // namespace keysieve
