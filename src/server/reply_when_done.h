#pragma once

#include "guard/lookup.h"
#include "net/session.h"

namespace keysieve {

// A reply to many keys is refused when their rows are larger than this in all.
inline constexpr size_t kMaxReplyBytes = 64 << 20;

// Starts `lookup`, and has write(out, lookup) make the peer's next reply once it is finished.
template <typename Write>
void ReplyWhenDone(const std::shared_ptr<Lookup>& lookup, Peer& peer, Write write) {
  if (lookup->Start()) return write(peer.Reply(), *lookup);
  lookup->OnDone([fulfil = peer.Defer(lookup->answers().size()),
                  write = std::move(write)](std::shared_ptr<const Lookup> finished) mutable {
    fulfil([write = std::move(write), finished = std::move(finished)](std::string& out) {
      write(out, *finished);
    });
  });
}

}  // namespace keysieve
