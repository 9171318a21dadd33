#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "cache/shared_text.h"

// What a lookup says of one key, and where that came from.
namespace keysieve {

enum class Outcome : uint8_t {
  kPending,  // Never in a finished lookup.
  kFound,
  kAbsent,
  kUnavailable,
  kMaybe,  // What a check passes on.
};
inline constexpr std::array<std::string_view, 5> kOutcomeNames = {"pending", "found", "absent",
                                                                  "unavailable", "maybe"};

// Where a key was answered.
enum class Step : uint8_t { kFilter, kNullCache, kCache, kShared, kDatabase, kShed };
inline constexpr std::array<std::string_view, 6> kStepNames = {"filter", "null-cache", "cache",
                                                               "redis",  "database",   "shed"};

struct Answer {
  static Answer Unavailable(Step step, std::string_view reason) {
    return {Outcome::kUnavailable, step, false, false, SharedText(reason)};
  }

  Outcome outcome = Outcome::kPending;
  Step step = Step::kFilter;
  bool stale = false;       // A cached row that the feed cannot vouch for.
  bool over_share = false;  // The reason for being unavailable.
  SharedText text;          // The row's JSON if found; the reason if unavailable.
};

}  // namespace keysieve
