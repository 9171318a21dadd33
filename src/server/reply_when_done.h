#pragma once

#include "guard/lookup.h"
#include "net/session.h"

namespace keysieve {

// A reply to many keys is refused when their rows are larger than this in all.
inline constexpr size_t kMaxReplyBytes = 64 << 20;
inline constexpr std::string_view kRowsOverLimit =
    "the rows are over the limit of 64 MiB; ask for fewer";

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

using Lookups = std::vector<std::shared_ptr<Lookup>>;

// Starts them all, and leaves in `lookups` those that must wait.
inline void StartAll(Lookups& lookups) {
  std::erase_if(lookups, [](const auto& lookup) { return lookup->Start(); });
}

// Calls `done` once all of `waiting` have finished.
inline void WhenAllDone(const Lookups& waiting, std::function<void()> done) {
  if (waiting.empty()) return done();
  const auto left =
      std::make_shared<std::pair<size_t, std::function<void()>>>(waiting.size(), std::move(done));
  for (const auto& lookup : waiting) {
    lookup->OnDone([left](const std::shared_ptr<const Lookup>&) {
      if (--left->first == 0) left->second();
    });
  }
}

}  // namespace keysieve
