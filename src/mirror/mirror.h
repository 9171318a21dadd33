#pragma once

#include <optional>
#include <span>
#include <string>

#include "base/result.h"
#include "sync/reports.h"

namespace keysieve {

// A copy of a guard's filter in Redis, which clients read without asking keysieve. A MirrorKeeper
// calls it, from one thread at a time. Several nodes can write it, though only one at a time may.
// Keys are in their canonical spelling. Its calls block for a bounded time, and may be repeated
// after a failure.
class Mirror {
 public:
  static constexpr size_t kMaxKeys = 500;  // In one call.

  enum class Standing {
    kAnothers,  // Another node is its writer. Nothing was added.
    kDamaged,   // It may lack keys that we gave it, or we have only just become its writer.
    kIntact,
  };

  // Gives up being the writer.
  virtual ~Mirror() = default;

  // Makes this node the writer for some seconds, if no other is, and adds the keys.
  virtual Result<Standing> Add(std::span<const std::string> keys) = 0;

  // Has the writer, whichever node that is, find the mirror damaged.
  virtual Status RequestRebuild() = 0;

  // Start a new filter, add to it, and put it in the place of the old one in one step.
  virtual Status Begin(uint64_t rows) = 0;
  virtual Status Fill(std::span<const std::string> keys) = 0;
  virtual Status Swap() = 0;

  // What an operator should know of it, when it holds `rows` keys.
  virtual std::optional<std::string> Caveat(uint64_t /*rows*/) const { return std::nullopt; }
};

// Keeps one of a guard's mirrors fresh for as long as it exists. A RunningGuard has one for each.
class Keeper : protected ChangeSink {
 public:
  // Thread-safe, and does not wait for the mirror.
  virtual MirrorReport report() const = 0;
};

}  // namespace keysieve
