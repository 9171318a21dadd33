#include "conversation.h"

#include "base/log.h"
#include "served_world.h"
#include "target.h"

namespace keysieve {
namespace {

void AnswerAll(World& world, ReplyQueue& replies) {
  for (int rounds = 0;; ++rounds) {
    while (const size_t bytes = replies.Sendable().size()) replies.Sent(bytes);
    while (auto read = world.StartRead()) CompleteBatch(std::move(*read), world.budget);
    world.fence.Send();
    world.RunTasks();
    if (replies.empty()) return;
    Require(rounds < 1000);
    world.clock.Advance(std::chrono::milliseconds(100));
  }
}

}  // namespace

void Converse(std::unique_ptr<Session> (*new_session)(const Service&, Peer&),
              std::string_view input) {
  if (input.empty()) return;
  SetLogLevel(LogLevel::kError);
  World world({.name = "g",
               .aliases = {"bloom"},
               .routes = {"/c/{key}", "/{a}/x{key}.y", "!/c/1", "/q?id={key}"},
               .miss_allowance = 0.1});
  world.db.Put("7", "{}");
  world.rebuilder.Step();
  const Service service = ServiceFor(world);
  FakePeer peer(world.executor);
  const auto session = new_session(service, peer);

  const size_t piece = 1 + static_cast<uint8_t>(input[0]) * 4;
  std::vector<char> pending;
  for (size_t at = 1; at < input.size() && !peer.finished; at += piece) {
    const std::string_view next = input.substr(at, piece);
    pending.insert(pending.end(), next.begin(), next.end());
    pending.shrink_to_fit();  // So that the sanitizer sees a read past the end.
    for (size_t used = 1; used > 0 && !pending.empty() && !peer.finished;) {
      used = session->Consume({pending.data(), pending.size()});
      Require(used <= pending.size());
      pending.erase(pending.begin(), pending.begin() + used);
    }
  }
  AnswerAll(world, peer.replies);
}

}  // namespace keysieve
