#include "attack/http_client.h"

#include <boost/asio/connect.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>

#include "base/text.h"

namespace keysieve {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using boost::system::error_code;

struct HttpClient::Stream {
  // Runs the operation that start(handler) begins, for at most `timeout`.
  template <typename Start>
  Status Run(Start start) {
    error_code result;
    start([this, &result](const error_code& error, [[maybe_unused]] const auto& outcome) {
      result = error;
      if constexpr (std::is_same_v<decltype(outcome), const size_t&>) transferred = outcome;
    });
    io.restart();
    io.run_for(timeout);
    if (!io.stopped()) {
      socket.close(result);
      io.run();
      result = asio::error::timed_out;
    }
    return result ? Status(Failure(result)) : Status();
  }

  Error Failure(const error_code& error) const {
    return Error{Cat("no answer from keysieve at ", address, ": ", error.message())};
  }

  std::string address;
  std::string headers;
  Duration timeout{};
  asio::io_context io{1};
  asio::ip::tcp::socket socket{io};
  size_t transferred = 0;
  std::string requests;
  boost::beast::flat_buffer input;
};

HttpClient::HttpClient(std::unique_ptr<Stream> stream) : stream_(std::move(stream)) {}
HttpClient::~HttpClient() = default;

Result<std::unique_ptr<HttpClient>> HttpClient::Connect(const Address& address,
                                                        const std::string& token,
                                                        Duration timeout) {
  auto stream = std::make_unique<Stream>();
  stream->address = address.ToString();
  stream->timeout = timeout;
  stream->headers = Cat("Host: ", stream->address, "\r\n");
  if (!token.empty()) stream->headers += Cat("Authorization: Bearer ", token, "\r\n");
  error_code error;
  asio::ip::tcp::resolver resolver(stream->io);
  const auto endpoints = resolver.resolve(address.host, std::to_string(address.port),
                                          asio::ip::resolver_base::numeric_service, error);
  if (error) return stream->Failure(error);
  KS_TRY(stream->Run([&](auto done) { asio::async_connect(stream->socket, endpoints, done); }));
  stream->socket.set_option(asio::ip::tcp::no_delay(true), error);
  return std::unique_ptr<HttpClient>(new HttpClient(std::move(stream)));
}

void HttpClient::Send(std::string_view method, std::string_view target) {
  stream_->requests += Cat(method, " ", target, " HTTP/1.1\r\n", stream_->headers, "\r\n");
}

Result<HttpResponse> HttpClient::Receive() {
  Stream& stream = *stream_;
  if (!stream.requests.empty()) {
    KS_TRY(stream.Run(
        [&](auto done) { asio::async_write(stream.socket, asio::buffer(stream.requests), done); }));
    stream.requests.clear();
  }
  http::response_parser<http::string_body> parser;
  parser.body_limit(uint64_t{1} << 30);
  while (!parser.is_done()) {
    error_code error = http::error::need_more;
    if (stream.input.size() > 0) {
      error = {};
      stream.input.consume(parser.put(stream.input.data(), error));
    }
    if (error == http::error::need_more) {
      KS_TRY(stream.Run(
          [&](auto done) { stream.socket.async_read_some(stream.input.prepare(64 << 10), done); }));
      stream.input.commit(stream.transferred);
    } else if (error) {
      return stream.Failure(error);
    }
  }
  auto& response = parser.get();
  return HttpResponse{static_cast<int>(response.result_int()),
                      std::string(response["Keysieve-Source"]), std::move(response.body())};
}

}  // namespace keysieve
