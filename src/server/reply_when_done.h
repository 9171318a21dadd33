#pragma once

#include "guard/request.h"
#include "net/session.h"

// Ties requests, which may have to wait, to the replies of a connection.
namespace keysieve {

// A reply to many keys is refused when their rows are larger than this in all.
inline constexpr size_t kMaxReplyBytes = 64 << 20;

// Null if rows of so many bytes can be sent, with `around` more.
inline std::optional<Answer> MakeRoomForRows(Peer& peer, std::string& out, size_t bytes,
                                             size_t around = 0) {
  const bool too_many = bytes > kMaxReplyBytes;
  if (!too_many && peer.MakeRoom(out, bytes + around)) return std::nullopt;
  Answer refusal = Answer::Unavailable(
      Step::kShed,
      too_many ? "the rows are over the limit of 64 MiB; ask for fewer" : kOverMaxBuffered);
  refusal.over_share = too_many;
  return refusal;
}

// Starts `request`, and has write(out, request) make the peer's next reply once it is finished.
template <typename Kind, typename Write>
void ReplyWhenDone(const std::shared_ptr<Kind>& request, Peer& peer, Write write) {
  if (request->Start()) return write(peer.Reply(), *request);
  request->OnDone([fulfil = peer.Defer(request->size()),
                   write = std::move(write)](std::shared_ptr<const Request> finished) mutable {
    fulfil([write = std::move(write), finished = std::move(finished)](std::string& out) {
      write(out, static_cast<const Kind&>(*finished));
    });
  });
}

using Requests = std::vector<std::shared_ptr<Request>>;

// Returns those that must wait.
template <typename Kind>
Requests StartAll(const std::vector<std::shared_ptr<Kind>>& requests) {
  Requests waiting;
  for (const auto& request : requests) {
    if (!request->Start()) waiting.push_back(request);
  }
  return waiting;
}

// Calls `done` once all of `waiting` have finished.
inline void WhenAllDone(const Requests& waiting, std::function<void()> done) {
  if (waiting.empty()) return done();
  const auto left =
      std::make_shared<std::pair<size_t, std::function<void()>>>(waiting.size(), std::move(done));
  for (const auto& request : waiting) {
    request->OnDone([left](const std::shared_ptr<const Request>&) {
      if (--left->first == 0) left->second();
    });
  }
}

}  // namespace keysieve
