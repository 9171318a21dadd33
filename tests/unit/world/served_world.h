#pragma once

#include "net/reply_queue.h"
#include "server/catalog.h"
#include "world.h"

// What a session needs to serve a World, with no sockets.
namespace keysieve {

struct FakePeer final : Peer {
  explicit FakePeer(Executor& its_loop) : Peer(limit), loop(its_loop) {}

  static inline BufferLimit limit{size_t{1} << 30};

  std::string& Reply() override { return replies.Next(); }
  std::function<void(ReplyWriter)> Defer(size_t weight) override {
    return [this, ticket = replies.Reserve(weight)](ReplyWriter writer) {
      replies.Fulfil(ticket, std::move(writer));
    };
  }
  void Finish() override { finished = true; }
  Executor& executor() override { return loop; }
  void After(Duration /*delay*/, std::function<void()> task) override {
    later.push_back(std::move(task));
  }
  bool loopback() const override { return true; }
  bool stopping() const override { return false; }

  Executor& loop;
  ReplyQueue replies;
  std::vector<std::function<void()>> later;
  bool finished = false;
};

struct WorldGuard final : ServedGuard {
  explicit WorldGuard(World& world) : ServedGuard(world.guard), rebuilder(world.rebuilder) {}

  GuardReport report() const override { return {guard->status(), rebuilder.report()}; }
  bool from_the_start() const override { return true; }
  void RequestRebuild() override { rebuilder.Request(); }
  Result<std::vector<uint8_t>> Announce(std::span<const std::string_view> keys) override {
    return guard->Announce(keys);
  }

  Rebuilder& rebuilder;
};

// The world's guard is "g", and the key prefix is "p".
inline Service ServiceFor(World& world) {
  static const Server kServer({.threads = 1});
  const GuardMap guards = {{"g", std::make_shared<WorldGuard>(world)}};
  const std::vector<ServedDatabase> databases = {{kDefaultDatabase, &world.fence, &world.budget,
                                                  [&world] { return world.fence.fault(); },
                                                  [] { return 0; }}};
  return {std::make_shared<const Catalog>(guards, Tokens{}, "p", databases), world.memory, kServer};
}

}  // namespace keysieve
