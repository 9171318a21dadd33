#pragma once

#include <atomic>
#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <deque>
#include <optional>
#include <unordered_set>
#include <vector>

#include "base/executor.h"
#include "net/later_tasks.h"
#include "net/reply_queue.h"
#include "net/server.h"
#include "net/session.h"

namespace keysieve {

class Connection;

// What the loops of a server share.
struct ServerState {
  // Past the limit, `max_refused` more may be open, to be refused or to ask whether we are alive.
  // That is this many, or more if there are descriptors to spare.
  static constexpr size_t kLeastRefused = 32;
  bool crowded_with_refused() const { return refused > max_refused / 2; }

  const ServerOptions options;
  std::atomic<size_t> max_connections{options.max_connections};
  std::atomic<size_t> max_refused{kLeastRefused};
  std::atomic<size_t> connections{0};
  std::atomic<size_t> refused{0};
  BufferLimit buffered{options.max_buffered};
  std::atomic<bool> stopping{false};
};

// One thread's event loop. Apart from Post(), only that thread uses it.
struct Loop final : Executor {
  explicit Loop(ServerState& shared) : server(shared) {}
  void Post(std::function<void()> task) override { boost::asio::post(io, std::move(task)); }

  ServerState& server;
  // These two are declared before `io`, whose handlers own connections.
  std::unordered_set<Connection*> open;
  std::deque<Connection*> refused;  // Those of them that are past the limit, the oldest first.
  boost::asio::io_context io{1};
  LaterTasks later{io};
};

// Reads once, handles all that arrived, writes once. Its handlers and deferred replies own it.
class Connection final : public Peer, public std::enable_shared_from_this<Connection> {
 public:
  using Socket = boost::asio::basic_stream_socket<boost::asio::generic::stream_protocol,
                                                  boost::asio::io_context::executor_type>;

  // On the thread that accepts. All else is for the thread of `loop`.
  Connection(Loop& loop, Socket socket);
  ~Connection() override;

  // `tls` may be null.
  void Start(const SessionFactory& new_session, const TlsIdentity& tls);
  // Called once a second, for the timeouts.
  void Tick();
  // Moves whatever can move: requests, replies, the close.
  void Pump();

  std::string& Reply() override { return replies_.Next(); }
  std::function<void(ReplyWriter)> Defer(size_t weight) override;
  void Finish() override { finishing_ = true; }
  Executor& executor() override { return loop_; }
  void After(Duration delay, std::function<void()> task) override {
    loop_.later.Add(delay, std::move(task));
  }
  bool loopback() const override { return loopback_; }
  bool stopping() const override { return loop_.server.stopping; }

 private:
  bool HandleInput();
  void Flush();
  TlsStream::Progress Write(std::string_view bytes);
  void Read();
  void ReadSome(std::span<char> into);
  void OnRead(size_t bytes, bool ended);
  bool Account();
  bool Congested() const;
  void Refuse(std::string_view reason);
  std::string WhyNotAdmitted() const;
  void AwaitProbe();
  void TurnAway();
  void Linger();
  void Close();
  size_t UnfinishedBytes() const { return end_ - begin_ + session_->held_bytes(); }

  Loop& loop_;
  Socket socket_;
  std::optional<TlsStream> tls_;  // Ends before the socket does.
  const bool admitted_;           // Or else it is past the limit of connections.
  std::unique_ptr<Session> session_;
  std::vector<char> input_;
  size_t begin_ = 0;  // input_[begin_, end_) has not been consumed.
  size_t end_ = 0;
  size_t accounted_bytes_ = 0;
  ReplyQueue replies_;

  bool loopback_ = false;
  bool reading_ = false;
  bool shrink_input_ = false;
  bool write_blocked_ = false;
  bool pump_posted_ = false;
  bool input_ended_ = false;
  bool finishing_ = false;
  bool lingering_ = false;
  int quiet_seconds_ = 0;      // Since a byte moved.
  int half_sent_seconds_ = 0;  // That the current request has taken to arrive.
  int unadmitted_seconds_ = 0;
  uint64_t replies_at_tick_ = 0;
};

}  // namespace keysieve
