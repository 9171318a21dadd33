#include "attack/http_client.h"

#include <boost/asio/connect.hpp>
#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/local/stream_protocol.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/ssl.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <cmath>
#include <list>
#include <optional>

#include "base/random.h"
#include "base/text.h"

namespace keysieve {
namespace {

using namespace std::chrono_literals;
namespace asio = boost::asio;
namespace http = boost::beast::http;
using boost::system::error_code;

constexpr Duration kLongestSilence = 60s;

// The end of a request's first line, and its headers without the empty line.
std::string AfterTarget(const Address& address, const std::string& token) {
  return Cat(" HTTP/1.1\r\nHost: ", address.path.empty() ? address.ToString() : "localhost", "\r\n",
             token.empty() ? "" : Cat("Authorization: Bearer ", token, "\r\n"));
}

// Reads the responses on a socket, one after another.
template <typename Stream>
class ResponseReader {
 public:
  ResponseReader(Stream& socket, size_t read_bytes) : socket_(socket), read_bytes_(read_bytes) {}

  // Calls done(error) when response() is whole: at once, if it has arrived already.
  template <typename Done>
  void Next(Done done) {
    parser_.emplace();
    parser_->eager(true);
    parser_->body_limit(uint64_t{1} << 30);
    Continue(done);
  }
  http::response<http::string_body>& response() { return parser_->get(); }

 private:
  template <typename Done>
  void Continue(Done done) {
    error_code error;
    if (input_.size() > 0) input_.consume(parser_->put(input_.data(), error));
    if (parser_->is_done() || (error && error != http::error::need_more)) return done(error);
    const auto on_read = [this, done](const error_code& failure, size_t bytes) {
      input_.commit(bytes);
      failure ? done(failure) : Continue(done);
    };
    socket_.async_read_some(input_.prepare(read_bytes_), on_read);
  }

  Stream& socket_;
  const size_t read_bytes_;
  boost::beast::flat_buffer input_;
  std::optional<http::response_parser<http::string_body>> parser_;
};

// A port or a Unix socket, with TLS or without.
struct Transport {
  using Socket = asio::generic::stream_protocol::socket;
  using Done = std::function<void(const error_code&, size_t)>;

  // NOLINTNEXTLINE(readability-identifier-naming): as Asio's streams have it.
  void async_read_some(asio::mutable_buffer into, const Done& done) {
    tls ? tls->async_read_some(into, done) : socket.async_read_some(into, done);
  }
  void Write(asio::const_buffer bytes, const Done& done) {
    tls ? asio::async_write(*tls, bytes, done) : asio::async_write(socket, bytes, done);
  }

  Socket socket;
  std::optional<asio::ssl::stream<Socket&>> tls;
};

class BlockingClient final : public HttpClient {
 public:
  BlockingClient(const Address& address, const std::string& token, Duration timeout)
      : address_(address), after_target_(AfterTarget(address, token)), timeout_(timeout) {}

  Status Open() {
    std::vector<Transport::Socket::endpoint_type> endpoints;
    error_code error;
    if (address_.path.empty()) {
      for (const auto& each :
           asio::ip::tcp::resolver(io_).resolve(address_.host, std::to_string(address_.port),
                                                asio::ip::resolver_base::numeric_service, error)) {
        endpoints.emplace_back(each.endpoint());
      }
    } else {
      endpoints.emplace_back(asio::local::stream_protocol::endpoint(address_.path));
    }
    if (error) return Failure(error);
    KS_TRY(Run([&](auto done) { asio::async_connect(transport_.socket, endpoints, done); }));
    transport_.socket.set_option(asio::ip::tcp::no_delay(true), error);
    return {};
  }

  // On loopback any certificate passes for that of `cert_file`, since the file may have been
  // renewed ahead of the daemon.
  Status StartTls(const std::string& cert_file, const std::string& name) {
    asio::ssl::context context(asio::ssl::context::tls_client);
    error_code error;
    const bool takes_any = !cert_file.empty() && address_.IsLoopback();
    if (!cert_file.empty() && !takes_any) context.use_certificate_chain_file(cert_file, error);
    if (error) return Error{Cat("cannot read ", cert_file, ": ", error.message())};
    if (!name.empty()) context.set_default_verify_paths(error);
    auto& tls = transport_.tls.emplace(transport_.socket, context);
    const bool checks_name = !name.empty() && SSL_set1_host(tls.native_handle(), name.c_str()) == 1;
    KS_TRY(Run([&](auto done) { tls.async_handshake(asio::ssl::stream_base::client, done); }));
    const X509* const expected = SSL_get_certificate(tls.native_handle());
    const X509* const shown = SSL_get0_peer_certificate(tls.native_handle());
    if (takes_any) return {};
    if (shown != nullptr && expected != nullptr && X509_cmp(expected, shown) == 0) return {};
    const long verdict = SSL_get_verify_result(tls.native_handle());
    if (shown != nullptr && checks_name && verdict == X509_V_OK) return {};
    if (cert_file.empty()) {
      return Error{Cat("the certificate at ", address_.ToString(), " is not valid for ", name, " (",
                       X509_verify_cert_error_string(verdict),
                       "); give --config with that certificate as listen.tls_cert")};
    }
    return Error{
        Cat("what answered at ", address_.ToString(), " has another certificate than ", cert_file)};
  }

  void Send(std::string_view method, std::string_view target, std::string_view body) override {
    requests_ +=
        Cat(method, " ", target, after_target_,
            body.empty() ? "" : Cat("Content-Length: ", body.size(), "\r\n"), "\r\n", body);
  }

  Result<HttpResponse> Receive() override {
    if (!requests_.empty()) {
      KS_TRY(Run([&](auto done) { transport_.Write(asio::buffer(requests_), done); }));
      requests_.clear();
    }
    KS_TRY(Run([&](auto done) { reader_.Next(done); }));
    auto& response = reader_.response();
    return HttpResponse{static_cast<int>(response.result_int()),
                        std::string(response["Keysieve-Source"]), std::move(response.body())};
  }

 private:
  // Runs the operation that start(handler) begins, until it ends or a step of it takes too long.
  template <typename Start>
  Status Run(Start start) {
    std::optional<error_code> result;
    io_.restart();
    start([&result](const error_code& error, const auto&... /*outcome*/) { result = error; });
    while (!result) {
      if (io_.run_one_for(timeout_) > 0) continue;
      error_code ignored;
      transport_.socket.close(ignored);
      io_.run();
      result = asio::error::timed_out;
    }
    return *result ? Status(Failure(*result)) : Status();
  }

  Error Failure(const error_code& error) const {
    return Error{Cat("no answer from keysieve at ", address_.ToString(), ": ", error.message())};
  }

  const Address address_;
  const std::string after_target_;
  const Duration timeout_;
  asio::io_context io_{1};
  Transport transport_{Transport::Socket(io_)};
  ResponseReader<Transport> reader_{transport_, 64 << 10};
  std::string requests_;
};

struct Load {
  void Fail(const error_code& error) {
    if (!failure) failure = error;
    io.stop();
  }

  const LoadOptions& options;
  std::span<const std::string> targets;
  std::string after_target = AfterTarget(options.address, options.token) + "\r\n";
  std::vector<Exchange> exchanges = std::vector<Exchange>(targets.size());
  TimePoint start;
  size_t taken = 0;
  double gaps = 0;  // Until the next request is due, in units of the mean gap.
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
    const std::chrono::duration<double> due(load_.gaps / load_.options.rate);
    load_.gaps += load_.options.at_random_times ? -std::log1p(-RandomFraction()) : 1;
    timer_.expires_at(load_.start + std::chrono::duration_cast<Duration>(due));
    timer_.async_wait([this](const error_code&) { Send(timer_.expiry()); });
  }

 private:
  void Send(TimePoint due) {
    request_.assign("GET ").append(load_.targets[index_]).append(load_.after_target);
    due_ = due;
    error_code error;
    asio::write(socket_, asio::buffer(request_), error);
    if (error) return load_.Fail(error);
    // A read at once would nearly always find nothing.
    socket_.async_wait(asio::ip::tcp::socket::wait_read, [this](const error_code&) { Read(); });
  }

  void Read() {
    reader_.Next([this](const error_code& error) {
      if (error) return load_.Fail(error);
      load_.exchanges[index_] = {static_cast<int>(reader_.response().result_int()),
                                 SystemClock().Now() - due_};
      ++load_.done;
      TakeNext();
    });
  }

  Load& load_;
  asio::ip::tcp::socket socket_{load_.io};
  asio::steady_timer timer_{load_.io};
  size_t index_ = 0;
  TimePoint due_;
  std::string request_;
  ResponseReader<asio::ip::tcp::socket> reader_{socket_, 4096};
};

}  // namespace

Result<std::unique_ptr<HttpClient>> HttpClient::Connect(const Address& address,
                                                        const std::string& token, Duration timeout,
                                                        const std::string& cert_file,
                                                        const std::string& tls_name) {
  auto client = std::make_unique<BlockingClient>(address, token, timeout);
  KS_TRY(client->Open());
  if ((!cert_file.empty() || !tls_name.empty()) && address.path.empty())
    KS_TRY(client->StartTls(cert_file, tls_name));
  return client;
}

Result<std::vector<Exchange>> SendLoad(const LoadOptions& options,
                                       std::span<const std::string> targets) {
  Load load{options, targets};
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
    return Error{
        Cat("a request to ", options.address.ToString(), " failed: ", load.failure.message())};
  return std::move(load.exchanges);
}

}  // namespace keysieve
