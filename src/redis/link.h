#pragma once

#include <deque>
#include <functional>
#include <memory>

#include "base/back_off.h"
#include "net/dialer.h"
#include "redis/wire.h"

namespace keysieve::redis {

using Callback = std::function<void(Result<Reply>)>;

// A pipelined connection to one server, behind a breaker: once it has failed, commands fail at once
// until a new connection, made in the background, has answered. A server that says it is no longer
// a working primary has failed too, since its name may lead elsewhere by now: each connection
// resolves it anew. For its dialer's thread only.
class Link {
 public:
  // Each connection starts with the commands of `greeting`, which must succeed. `heartbeat` is sent
  // after them and then every second, and may get any other error.
  Link(Dialer& dialer, Address address, std::vector<Command> greeting, const Command& heartbeat,
       Duration timeout);
  ~Link();

  // An error reply is a reply. `done` may be called before this returns.
  void Send(std::string_view wire, Callback done);
  // Keeps the deadlines, reconnects and sends the heartbeat.
  void Tick(TimePoint now);

  Error Named(std::string_view problem) const;
  TimePoint used_at() const { return used_at_; }

 private:
  struct Pending {
    Callback done;
    TimePoint sent;
    size_t bytes = 0;
  };

  void Connect();
  void Write(std::string_view wire, Callback done);
  void OnData(std::string_view bytes);
  void OnReply(Reply reply);
  void Fail(const std::string& reason);

  Dialer& dialer_;
  const Address address_;
  const std::vector<Command> greeting_;
  const std::string heartbeat_;
  const Duration timeout_;

  std::shared_ptr<Stream> stream_;  // Null between attempts.
  ReplyReader reader_;
  size_t greetings_left_ = 0;  // The first heartbeat counts as one.
  std::string held_;           // Until the first greeting is answered.
  std::deque<Pending> pending_;
  size_t pending_bytes_ = 0;
  std::optional<Error> fault_;  // While the breaker is open.
  BackOff back_off_{std::chrono::milliseconds(20), std::chrono::milliseconds(500)};
  TimePoint due_;  // When the greeting times out; else the time for a heartbeat or a new attempt.
  TimePoint used_at_;
};

}  // namespace keysieve::redis
