#include "net/connection.h"

#include <cstring>

#include "base/text.h"

namespace keysieve {
namespace {

using boost::system::error_code;

constexpr size_t kSmallInput = 4 << 10;
constexpr size_t kLargeInput = 64 << 10;
constexpr size_t kMaxUnfinishedBytes = 256 << 20;  // Of all connections' large requests.
constexpr int kHalfSentSeconds = 30;
constexpr int kLingerSeconds = 2;

}  // namespace

void Connection::Start(const SessionFactory& new_session) {
  loop_.open.insert(this);
  error_code error;
  socket_.non_blocking(true, error);
  socket_.set_option(boost::asio::ip::tcp::no_delay(true), error);
  const auto client = socket_.remote_endpoint(error);
  loopback_ = !error && Address{client.address().to_string()}.IsLoopback();
  session_ = new_session(*this);
  const size_t limit = loop_.server.options.max_connections;
  if (++loop_.server.connections > limit) {
    Refuse(Cat("the limit of ", FormatCount(limit), " connections is reached"));
  }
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
  } while (!wants_input && !finishing_ && !replies_.full());
  if (!socket_.is_open()) return;

  error_code error;
  const bool drained =
      stopping() && replies_.empty() && UnfinishedBytes() == 0 && socket_.available(error) == 0;
  if (finishing_) {
    if (replies_.empty()) Linger();
  } else if (drained || (wants_input && input_ended_ && replies_.empty())) {
    Close();
  } else if (wants_input && !input_ended_) {
    Read();
  }
}

// Returns whether it stopped for want of input.
bool Connection::HandleInput() {
  while (!finishing_ && !replies_.full()) {
    const size_t used = begin_ == end_ ? 0 : session_->Consume({&input_[begin_], end_ - begin_});
    begin_ += used;
    if (used > 0) continue;
    Account(UnfinishedBytes());
    if (accounted_bytes_ > 0 && loop_.server.unfinished_bytes > kMaxUnfinishedBytes) {
      Refuse("large requests that are still arriving have reached the limit of 256 MiB");
    }
    return !finishing_;
  }
  return false;
}

void Connection::Flush() {
  while (!write_blocked_) {
    const std::string_view bytes = replies_.Sendable();
    if (bytes.empty()) return;
    error_code error;
    replies_.Sent(socket_.write_some(boost::asio::buffer(bytes.data(), bytes.size()), error));
    if (error == boost::asio::error::would_block) {
      write_blocked_ = true;
      socket_.async_wait(Socket::wait_write, [self = shared_from_this()](const error_code&) {
        self->write_blocked_ = false;
        self->Pump();
      });
    } else if (error) {
      Close();
      return;
    } else {
      quiet_seconds_ = 0;
    }
  }
}

void Connection::Read() {
  if (std::exchange(reading_, true)) return;
  const bool was_filled = end_ == input_.size();
  if (begin_ > 0) std::memmove(input_.data(), input_.data() + begin_, end_ - begin_);
  end_ -= std::exchange(begin_, 0);
  if (was_filled && (input_.size() < kLargeInput || end_ > input_.size() / 2)) {
    input_.resize(std::max(kSmallInput, 2 * input_.size()));
  } else if (end_ == 0 && input_.size() > kLargeInput) {
    input_ = std::vector<char>(kLargeInput);
  }
  socket_.async_read_some(boost::asio::buffer(&input_[end_], input_.size() - end_),
                          [self = shared_from_this()](const error_code& error, size_t bytes) {
                            self->reading_ = false;
                            self->end_ += bytes;
                            self->input_ended_ = error.failed();
                            if (self->lingering_) return self->Linger();
                            self->quiet_seconds_ = 0;
                            self->Pump();
                          });
}

void Connection::Account(size_t unfinished_bytes) {
  const size_t counted = unfinished_bytes > kLargeInput ? unfinished_bytes : 0;
  if (counted == accounted_bytes_) return;
  loop_.server.unfinished_bytes += counted - std::exchange(accounted_bytes_, counted);
}

void Connection::Refuse(std::string_view reason) {
  session_->Refuse(reason);
  Finish();
}

// Closing a socket with unread input resets it, and the client may then lose our last reply. So we
// end our side, and discard input until the client ends its own.
void Connection::Linger() {
  if (input_ended_) return Close();
  if (!std::exchange(lingering_, true)) {
    error_code ignored;
    socket_.shutdown(Socket::shutdown_send, ignored);
    quiet_seconds_ = 0;
    session_.reset();
    Account(0);
  }
  begin_ = end_;
  Read();
}

void Connection::Tick() {
  const int idle_seconds = static_cast<int>(Seconds(loop_.server.options.idle_timeout));
  const bool awaits_answer = !replies_.empty() && !write_blocked_;
  if (!awaits_answer && ++quiet_seconds_ > (lingering_ ? kLingerSeconds : idle_seconds)) {
    return Close();
  }
  const bool progressed = std::exchange(replies_at_tick_, replies_.count()) != replies_.count();
  const bool half_sent = !finishing_ && reading_ && UnfinishedBytes() > 0 && !progressed;
  half_sent_seconds_ = half_sent ? half_sent_seconds_ + 1 : 0;
  if (half_sent_seconds_ > std::min(kHalfSentSeconds, idle_seconds)) Close();
}

void Connection::Close() {
  if (!socket_.is_open()) return;
  error_code ignored;
  socket_.close(ignored);
  finishing_ = true;
  Account(0);
  if (loop_.open.erase(this) > 0) --loop_.server.connections;
}

}  // namespace keysieve
