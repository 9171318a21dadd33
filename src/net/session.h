#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "base/buffer_share.h"
#include "base/clock.h"
#include "base/executor.h"

namespace keysieve {

// Appends a reply to its argument.
using ReplyWriter = std::function<void(std::string&)>;

// A client's connection, as its session sees it. Replies leave in the order of the calls to
// Reply() and Defer(). Use it only on its executor.
class Peer {
 public:
  explicit Peer(BufferLimit& limit) : buffer_share(std::make_shared<BufferShare>(limit)) {}
  virtual ~Peer() { buffer_share->Release(reserved_); }

  // Where to append a reply that is ready now.
  virtual std::string& Reply() = 0;
  // Keeps a place for a reply. The result must be called once, and may outlive the session.
  // `weight` is the number of keys that the reply waits for.
  virtual std::function<void(ReplyWriter)> Defer(size_t weight) = 0;
  // Takes no more input, and closes once the replies have left.
  virtual void Finish() = 0;

  virtual Executor& executor() = 0;
  // Runs `task` on the executor, up to a few milliseconds later than asked, unless the server
  // stops.
  virtual void After(Duration delay, std::function<void()> task) = 0;
  virtual bool loopback() const = 0;
  virtual bool stopping() const = 0;

  // Call this before `bytes` of rows are appended to `out`. Returns false if there is no room.
  bool MakeRoom(std::string& out, size_t bytes) {
    if (bytes < BufferShare::kFree / 4) return true;
    bytes += BufferShare::kFree;  // For what surrounds them.
    if (!buffer_share->TryHold(bytes)) return false;
    reserved_ += bytes;
    out.reserve(out.size() + bytes);
    return true;
  }

  const std::shared_ptr<BufferShare> buffer_share;

 protected:
  size_t reserved_ = 0;  // By MakeRoom(), until the connection has counted the reply itself.
};

// One connection's side of a protocol.
class Session {
 public:
  virtual ~Session() = default;

  // Handles the start of `input` and returns how many bytes it is done with. The rest is passed
  // again: at once, or after more has arrived if it returned 0.
  virtual size_t Consume(std::string_view input) = 0;
  // The bytes of an unfinished request that it has consumed.
  virtual size_t held_bytes() const = 0;
  // Of buffers that it keeps for the next request. They go when the client is idle.
  virtual size_t spare_bytes() const { return 0; }
  virtual void FreeSpare() {}
  // Writes the reply that turns the client away for `reason`.
  virtual void Refuse(std::string_view reason) = 0;
  // From now on it answers only whether the process is alive, and refuses all else for `reason`.
  // Returns false if its protocol has no such request.
  virtual bool ServeOnlyProbe(std::string_view /*reason*/) { return false; }
};

using SessionFactory = std::function<std::unique_ptr<Session>(Peer&)>;

}  // namespace keysieve
