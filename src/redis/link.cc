#include "redis/link.h"

#include <algorithm>

#include "base/text.h"

namespace keysieve::redis {
namespace {

using namespace std::chrono_literals;

constexpr size_t kMaxPending = 32'768;
constexpr size_t kMaxPendingBytes = 32 << 20;
constexpr Duration kHeartbeatInterval = 1s;

TimePoint Now() { return SystemClock().Now(); }

// Whether the error is that of a replica, of a server that is loading its data, or of a primary
// that is cut off from its replicas or retired. Proxies, and scripts before Redis 7, put words of
// their own before the code.
bool IsFromNoPrimary(const Reply& reply) {
  if (reply.kind != Reply::Kind::kError) return false;
  return std::ranges::any_of(Split(reply.text, ' '), [](std::string_view word) {
    const std::string_view code = Trim(word, "-");
    return code == "READONLY" || code == "MASTERDOWN" || code == "LOADING" ||
           code == "NOREPLICAS" || code == "DISABLE";
  });
}

}  // namespace

Link::Link(Dialer& dialer, Address address, std::vector<Command> greeting, const Command& heartbeat,
           Duration timeout)
    : dialer_(dialer),
      address_(std::move(address)),
      greeting_(std::move(greeting)),
      heartbeat_(Encode(heartbeat)),
      timeout_(timeout) {
  Connect();
}

Link::~Link() {
  if (stream_) stream_->Close();
}

Error Link::Named(std::string_view problem) const {
  return Error{Cat("Redis at ", address_.ToString(), ": ", problem)};
}

void Link::Connect() {
  reader_ = {};
  stream_ = dialer_.Dial(address_, {[this](std::string_view bytes) { OnData(bytes); },
                                    [this](const std::string& reason) { Fail(reason); }});
  for (const Command& command : greeting_) stream_->Write(Encode(command));
  stream_->Write(heartbeat_);
  greetings_left_ = greeting_.size() + 1;
  due_ = Now() + 5 * timeout_;  // It takes several round trips.
}

void Link::Send(std::string_view wire, Callback done) {
  used_at_ = Now();
  if (fault_) return done(*fault_);
  if (pending_.size() >= kMaxPending || pending_bytes_ >= kMaxPendingBytes) {
    return done(Named("too many commands are waiting"));
  }
  Write(wire, std::move(done));
}

void Link::Write(std::string_view wire, Callback done) {
  pending_.push_back({std::move(done), Now(), wire.size()});
  pending_bytes_ += wire.size();
  if (greetings_left_ > 0) {
    held_ += wire;
  } else {
    stream_->Write(wire);
  }
}

void Link::OnData(std::string_view bytes) {
  reader_.Feed(bytes);
  while (stream_) {
    auto reply = reader_.Next();
    if (!reply.ok()) return Fail(reply.error().message);
    if (!*reply) return;
    OnReply(std::move(**reply));
  }
}

void Link::OnReply(Reply reply) {
  if (IsFromNoPrimary(reply)) {
    return Fail(Cat("waiting for this address to lead to a working primary (", reply.text, ")"));
  }
  if (greetings_left_ > 0) {
    if (reply.kind == Reply::Kind::kError && greetings_left_ > 1) return Fail(reply.text);
    if (--greetings_left_ > 0) return;
    fault_.reset();
    back_off_.Reset();
    due_ = Now() + kHeartbeatInterval;
    return stream_->Write(std::exchange(held_, {}));
  }
  if (pending_.empty()) return Fail("it sent a reply to nothing");
  const Pending answered = std::move(pending_.front());
  pending_.pop_front();
  pending_bytes_ -= answered.bytes;
  answered.done(std::move(reply));
}

void Link::Fail(const std::string& reason) {
  std::exchange(stream_, nullptr)->Close();
  const Error fault = fault_.emplace(Named(reason));
  due_ = Now() + back_off_.Next();
  held_.clear();
  pending_bytes_ = 0;
  for (const Pending& failed : std::exchange(pending_, {})) failed.done(fault);
}

void Link::Tick(TimePoint now) {
  const bool late = !pending_.empty() && now - pending_.front().sent > timeout_;
  if (late || (stream_ && greetings_left_ > 0 && now > due_)) {
    Fail(Cat("no answer in ", Milliseconds(timeout_), " ms"));
  } else if (now > due_ && !stream_) {
    Connect();
  } else if (now > due_) {
    due_ = now + kHeartbeatInterval;
    Write(heartbeat_, [](const Result<Reply>&) {});
  }
}

}  // namespace keysieve::redis
