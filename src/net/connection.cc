#include "net/connection.h"

#include <boost/asio/ip/tcp.hpp>
#include <cstring>

#include "base/text.h"

namespace keysieve {
namespace {

using boost::system::error_code;

constexpr size_t kSmallInput = 4 << 10;
constexpr size_t kLargeInput = 64 << 10;
constexpr int kStalledSeconds = 5;  // While others need its memory.
constexpr int kHalfSentSeconds = 30;
constexpr int kLingerSeconds = 2;
constexpr int kHandshakeSeconds = 10;

bool IsLoopback(const Connection::Socket::endpoint_type& client) {
  if (client.protocol().family() == AF_UNIX) return true;
  boost::asio::ip::tcp::endpoint ip;
  std::memcpy(ip.data(), client.data(), std::min(client.size(), ip.capacity()));
  return Address{ip.address().to_string()}.IsLoopback();
}

bool IsEnd(const error_code& error) {
  return error && error != boost::asio::error::operation_aborted;
}

}  // namespace

Connection::Connection(Loop& loop, Socket socket)
    : Peer(loop.server.buffered),
      loop_(loop),
      socket_(std::move(socket)),
      admitted_(loop.server.connections < loop.server.max_connections) {
  ++(admitted_ ? loop.server.connections : loop.server.refused);
}

Connection::~Connection() {
  Close();
  buffer_share->Release(accounted_bytes_);
}

void Connection::Start(const SessionFactory& new_session, const TlsIdentity& tls) {
  loop_.open.insert(this);
  error_code error;
  socket_.non_blocking(true, error);
  socket_.set_option(boost::asio::ip::tcp::no_delay(true), error);
  const auto client = socket_.remote_endpoint(error);
  loopback_ = !error && IsLoopback(client);
  if (tls) tls_.emplace(tls, socket_.native_handle());
  session_ = new_session(*this);
  if (!admitted_) AwaitProbe();
  Pump();
}

std::string Connection::WhyNotAdmitted() const {
  const size_t limit = loop_.server.max_connections;
  return Cat("the limit of ", FormatCount(limit), " connections is reached",
             limit < loop_.server.options.max_connections ? "; raise ulimit -n" : "");
}

// A supervisor would kill a process that refused its probe. Only the request tells a probe from
// other clients, and those that send none must not keep it out. So in a crowd, each that is still
// here after a moment costs the oldest its place.
void Connection::AwaitProbe() {
  loop_.refused.push_back(this);
  if (!session_->ServeOnlyProbe(WhyNotAdmitted())) Refuse(WhyNotAdmitted());
  After(std::chrono::milliseconds(2), [weak = weak_from_this()] {
    const auto self = weak.lock();
    if (!self || !self->socket_.is_open() || !self->loop_.server.crowded_with_refused()) return;
    Connection& oldest = *self->loop_.refused.front();
    oldest.TurnAway();
    oldest.Close();
  });
}

void Connection::TurnAway() {
  if (finishing_) return;
  Refuse(WhyNotAdmitted());
  Pump();
}

std::function<void(ReplyWriter)> Connection::Defer(size_t weight) {
  return [self = shared_from_this(), ticket = replies_.Reserve(weight)](ReplyWriter writer) {
    self->replies_.Fulfil(ticket, std::move(writer));
    // Posted, so that replies which become ready together leave in one write.
    if (std::exchange(self->pump_posted_, true)) return;
    boost::asio::post(self->loop_.io, [self] {
      self->pump_posted_ = false;
      self->Pump();
    });
  };
}

void Connection::Pump() {
  if (!socket_.is_open() || lingering_) return;
  bool wants_input = false;
  do {
    wants_input = HandleInput();
    Flush();
    if (Account()) continue;
    if (write_blocked_) return Close();  // A client that does not read cannot be told why.
    if (!finishing_ && session_->held_bytes() > 0) {
      Refuse(kOverMaxBuffered);
      Flush();
    }
  } while (!wants_input && !finishing_ && !Congested());
  if (!socket_.is_open()) return;

  error_code error;
  const bool drained = stopping() && replies_.empty() && UnfinishedBytes() == 0 &&
                       socket_.available(error) == 0 && !(tls_ && tls_->has_input());
  if (finishing_) {
    if (replies_.empty()) Linger();
  } else if (drained && reading_) {
    socket_.cancel(error);  // The read may have taken a request already. Its end pumps again.
  } else if (drained || (wants_input && input_ended_ && replies_.empty())) {
    Close();
  } else if (wants_input && !input_ended_) {
    Read();
  }
}

// Returns whether it stopped for want of input.
bool Connection::HandleInput() {
  while (!finishing_ && !Congested()) {
    const size_t used = begin_ == end_ ? 0 : session_->Consume({&input_[begin_], end_ - begin_});
    begin_ += used;
    if (used > 0) continue;
    if (UnfinishedBytes() > 0 && !Account()) Refuse(kOverMaxBuffered);
    return !finishing_;
  }
  return false;
}

// Whether its replies must leave before it may ask for more.
bool Connection::Congested() const {
  return replies_.full() || (!replies_.empty() && buffer_share->under_pressure());
}

void Connection::Flush() {
  while (!write_blocked_) {
    const std::string_view bytes = replies_.Sendable();
    if (bytes.empty()) return;
    const auto [sent, ended, wants_to_write] = Write(bytes);
    if (ended) return Close();
    replies_.Sent(sent);
    if (sent > 0) {
      quiet_seconds_ = 0;
      continue;
    }
    write_blocked_ = true;
    socket_.async_wait(wants_to_write ? Socket::wait_write : Socket::wait_read,
                       [self = shared_from_this()](const error_code&) {
                         self->write_blocked_ = false;
                         self->Pump();
                       });
  }
}

TlsStream::Progress Connection::Write(std::string_view bytes) {
  if (tls_) return tls_->Write(bytes);
  error_code error;
  const size_t sent = socket_.write_some(boost::asio::buffer(bytes.data(), bytes.size()), error);
  return {sent, error && error != boost::asio::error::would_block, /*wants_to_write=*/true};
}

void Connection::Read() {
  if (reading_) return;
  const bool was_filled = end_ == input_.size() && !lingering_;
  if (begin_ > 0) std::memmove(input_.data(), input_.data() + begin_, end_ - begin_);
  end_ -= std::exchange(begin_, 0);
  if (end_ == 0 && (std::exchange(shrink_input_, false) || input_.empty())) {
    input_ = std::vector<char>(kSmallInput);
  } else if (was_filled && (input_.size() < kLargeInput || end_ > input_.size() / 2) &&
             (end_ == input_.size() || !buffer_share->under_pressure())) {
    if (buffer_share->TryHold(input_.size())) {
      accounted_bytes_ += input_.size();
      input_.resize(2 * input_.size());
    } else if (end_ == input_.size()) {
      Refuse(kOverMaxBuffered);
      return Pump();
    }
  } else if (end_ == 0 && input_.size() > kLargeInput) {
    input_ = std::vector<char>(kLargeInput);
  }
  Account();
  reading_ = true;
  ReadSome(std::span(input_).subspan(end_));
}

// Calls OnRead() later. With TLS that may bring no bytes, when the socket has only become ready.
void Connection::ReadSome(std::span<char> into) {
  auto self = shared_from_this();
  if (!tls_) {
    return socket_.async_read_some(boost::asio::buffer(into.data(), into.size()),
                                   [self = std::move(self)](const error_code& error, size_t bytes) {
                                     self->OnRead(bytes, IsEnd(error));
                                   });
  }
  const TlsStream::Progress read = tls_->Read(into);
  if (read.bytes > 0 || read.ended) {
    boost::asio::post(loop_.io, [self, read] { self->OnRead(read.bytes, read.ended); });
  } else {
    socket_.async_wait(read.wants_to_write ? Socket::wait_write : Socket::wait_read,
                       [self](const error_code& error) { self->OnRead(0, IsEnd(error)); });
  }
}

void Connection::OnRead(size_t bytes, bool ended) {
  reading_ = false;
  end_ += bytes;
  input_ended_ = ended;
  if (lingering_) return Linger();
  if (bytes > 0) quiet_seconds_ = 0;
  Pump();
}

// Counts what it holds now. Returns false if that has grown past the limit of all clients.
bool Connection::Account() {
  size_t bytes = input_.size() + replies_.bytes();
  if (session_) bytes += session_->held_bytes() + session_->spare_bytes();
  bytes = bytes / 1024 * 1024;  // So that it seldom changes.
  const size_t before = std::exchange(accounted_bytes_, bytes) + std::exchange(reserved_, 0);
  if (bytes < before) buffer_share->Release(before - bytes);
  return bytes <= before || buffer_share->Hold(bytes - before);
}

void Connection::Refuse(std::string_view reason) {
  session_->Refuse(reason);
  Finish();
}

// Closing a socket with unread input resets it, and the client may then lose our last reply. So we
// end our side, and discard input until the client ends its own.
void Connection::Linger() {
  if (input_ended_ || (!admitted_ && loop_.server.crowded_with_refused())) {
    return Close();
  }
  if (!std::exchange(lingering_, true)) {
    tls_.reset();
    error_code ignored;
    socket_.shutdown(Socket::shutdown_send, ignored);
    quiet_seconds_ = 0;
    session_.reset();
    shrink_input_ = true;
  }
  begin_ = end_;
  Read();
}

void Connection::Tick() {
  if (!admitted_ && ++unadmitted_seconds_ > 1 && !finishing_) return TurnAway();
  const int idle_seconds = static_cast<int>(Seconds(loop_.server.options.idle_timeout));
  const bool awaits_answer = !replies_.empty() && !write_blocked_;
  int patience = lingering_ ? kLingerSeconds : idle_seconds;
  if (tls_ && !tls_->established())
    patience = std::min(patience, admitted_ ? kHandshakeSeconds : kLingerSeconds);
  if (!awaits_answer && ++quiet_seconds_ > patience) return Close();
  if (!awaits_answer && quiet_seconds_ > kStalledSeconds && buffer_share->under_pressure() &&
      session_ && (write_blocked_ || UnfinishedBytes() > 0)) {
    return Close();
  }
  if (quiet_seconds_ > 1 && reading_ && session_ && UnfinishedBytes() == 0 && replies_.empty() &&
      accounted_bytes_ > BufferShare::kFree) {
    session_->FreeSpare();
    replies_.FreeSpare();
    shrink_input_ = true;
    error_code ignored;
    socket_.cancel(ignored);  // The read that has the buffer.
  }
  const bool progressed = std::exchange(replies_at_tick_, replies_.count()) != replies_.count();
  const bool half_sent = !finishing_ && reading_ && UnfinishedBytes() > 0 && !progressed;
  half_sent_seconds_ = half_sent ? half_sent_seconds_ + 1 : 0;
  if (half_sent_seconds_ > std::min(kHalfSentSeconds, idle_seconds)) Close();
}

void Connection::Close() {
  if (!socket_.is_open()) return;
  tls_.reset();
  error_code ignored;
  socket_.close(ignored);
  finishing_ = true;
  loop_.open.erase(this);
  if (!admitted_) std::erase(loop_.refused, this);
  --(admitted_ ? loop_.server.connections : loop_.server.refused);
}

}  // namespace keysieve
