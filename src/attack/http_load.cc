#include "attack/http_load.h"

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <list>
#include <optional>

#include "base/text.h"

namespace keysieve {
namespace {

using namespace std::chrono_literals;
namespace asio = boost::asio;
namespace http = boost::beast::http;
using boost::system::error_code;

constexpr Duration kLongestSilence = 60s;

struct Load {
  void Fail(const error_code& error) {
    if (!failure) failure = error;
    io.stop();
  }

  const LoadOptions& options;
  std::span<const std::string> targets;
  std::string after_target;
  std::vector<Exchange> exchanges;
  TimePoint start;
  size_t taken = 0;
  size_t done = 0;
  error_code failure;
  asio::io_context io{BOOST_ASIO_CONCURRENCY_HINT_UNSAFE};
};

class Caller {
 public:
  explicit Caller(Load& load) : load_(load) {}

  error_code Connect(const asio::ip::tcp::endpoint& endpoint) {
    error_code error;
    socket_.connect(endpoint, error);
    if (!error) socket_.set_option(asio::ip::tcp::no_delay(true), error);
    return error;
  }

  void TakeNext() {
    if (load_.taken == load_.targets.size()) return;
    index_ = load_.taken++;
    if (load_.options.rate == 0) return Send(SystemClock().Now());
    const std::chrono::duration<double> due(static_cast<double>(index_) / load_.options.rate);
    timer_.expires_at(load_.start + std::chrono::duration_cast<Duration>(due));
    timer_.async_wait([this](const error_code&) { Send(timer_.expiry()); });
  }

 private:
  void Send(TimePoint due) {
    request_.assign("GET ").append(load_.targets[index_]).append(load_.after_target);
    parser_.emplace();
    parser_->eager(true);
    parser_->body_limit(uint64_t{1} << 30);
    due_ = due;
    error_code error;
    asio::write(socket_, asio::buffer(request_), error);
    if (error) return load_.Fail(error);
    // A read at once would nearly always find nothing.
    socket_.async_wait(asio::ip::tcp::socket::wait_read, [this](const error_code&) { Read(); });
  }

  void Read() {
    socket_.async_read_some(input_.prepare(4096), [this](const error_code& error, size_t bytes) {
      if (error) return load_.Fail(error);
      input_.commit(bytes);
      Parse();
    });
  }

  void Parse() {
    error_code error;
    input_.consume(parser_->put(input_.data(), error));
    if (error && error != http::error::need_more) return load_.Fail(error);
    if (!parser_->is_done()) return Read();
    load_.exchanges[index_] = {static_cast<int>(parser_->get().result_int()),
                               SystemClock().Now() - due_};
    ++load_.done;
    TakeNext();
  }

  Load& load_;
  asio::ip::tcp::socket socket_{load_.io};
  asio::steady_timer timer_{load_.io};
  size_t index_ = 0;
  TimePoint due_;
  std::string request_;
  boost::beast::flat_buffer input_;
  std::optional<http::response_parser<http::string_body>> parser_;
};

}  // namespace

Result<std::vector<Exchange>> SendLoad(const LoadOptions& options,
                                       std::span<const std::string> targets) {
  const std::string address = options.address.ToString();
  const std::string token =
      options.token.empty() ? "" : Cat("Authorization: Bearer ", options.token, "\r\n");
  Load load{options, targets, Cat(" HTTP/1.1\r\nHost: ", address, "\r\n", token, "\r\n"),
            std::vector<Exchange>(targets.size())};
  const asio::ip::tcp::endpoint endpoint(asio::ip::make_address(options.address.host),
                                         options.address.port);
  std::list<Caller> callers;
  while (callers.size() < options.connections && !load.failure) {
    load.failure = callers.emplace_back(load).Connect(endpoint);
  }

  load.start = SystemClock().Now();
  for (Caller& caller : callers) asio::post(load.io, [&caller] { caller.TakeNext(); });
  for (TimePoint heard = load.start; !load.io.stopped() && !load.failure;) {
    if (load.io.run_for(100ms) > 0) heard = SystemClock().Now();
    if (SystemClock().Now() - heard > kLongestSilence) load.Fail(asio::error::timed_out);
    if (options.progress) options.progress(load.done);
  }
  if (load.failure == boost::system::errc::too_many_files_open) {
    return Error{"too many open files: raise ulimit -n above twice the number of connections"};
  }
  if (load.failure)
    return Error{Cat("a request to ", address, " failed: ", load.failure.message())};
  return std::move(load.exchanges);
}

}  // namespace keysieve
