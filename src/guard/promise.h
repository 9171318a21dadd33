#pragma once

#include "cache/flight.h"

// The rule for saying "absent". Lookups, checks and file mirrors all go by it, and by nothing else.
// Filters, nulls, reads of a table and searches of shards only give evidence.
namespace keysieve {

// How far to believe something that lacks a key: a guard's filter and nulls, or a read.
struct Evidence {
  TimePoint current_to;    // It shows every commit that returned before this time...
  bool complete = false;   // ...unless it is loading, has a gap, or may have missed a row.
  bool can_fence = false;  // The feed is up, so a fence can move `current_to` on.
  bool shadow = false;     // The operator has forbidden it to reject keys.

  // A read of the table needs no feed: it is current to when it was sent.
  static Evidence OfRead(const FlightResult& read) { return {read.sent, read.complete}; }

  bool trusted() const { return complete && can_fence; }
};

enum class Verdict {
  kAbsent,
  kAwaitFence,  // And then look again.
  kPassOn,      // To the table, or as "maybe".
};

// What to do with a key that `evidence` lacks, for a caller who must see every commit that returned
// up to `as_of`.
Verdict Decide(const Evidence& evidence, TimePoint as_of);

}  // namespace keysieve
