#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>

#include "net/session.h"

namespace keysieve {

// A connection's replies, in the order of its requests.
class ReplyQueue {
 public:
  using Ticket = uint64_t;

  std::string& Next();
  Ticket Reserve(size_t weight);
  void Fulfil(Ticket ticket, ReplyWriter writer);

  // What can be sent now. A deferred reply is written only when those before it have nearly left.
  std::string_view Sendable();
  void Sent(size_t bytes);

  // No more requests should be read.
  bool full() const;
  bool empty() const { return out_.empty() && slots_.empty(); }
  // The memory that it takes, without the requests that its places wait for.
  size_t bytes() const;
  void FreeSpare() { out_.shrink_to_fit(); }
  // Replies begun so far.
  uint64_t count() const { return count_; }

 private:
  size_t FollowingBytes() const;

  struct Slot {
    size_t weight;
    ReplyWriter writer;     // Null until fulfilled.
    std::string following;  // Ready replies that wait behind this one.
  };

  std::string out_;
  size_t sent_ = 0;  // Of out_.
  std::deque<Slot> slots_;
  Ticket first_ticket_ = 0;
  size_t weight_ = 0;
  size_t following_bytes_ = 0;  // Of all slots but the last.
  uint64_t count_ = 0;
};

}  // namespace keysieve
