#include "protocol/http_parser.h"

#include <boost/beast/http/basic_parser.hpp>
#include <boost/url/pct_string_view.hpp>

#include "base/text.h"

namespace keysieve {
namespace {

namespace http = boost::beast::http;
using boost::beast::error_code;
using Text = boost::beast::string_view;

// Fills one request. Unlike Beast's own parser, it allocates nothing for a usual one.
class Collector final : public http::basic_parser<true> {
 public:
  explicit Collector(HttpRequest& request) : request_(request) {}

 private:
  // NOLINTBEGIN(readability-identifier-naming): Beast names these.
  void on_request_impl(http::verb, Text method, Text target, int version, error_code&) override {
    request_.method.assign(method.data(), method.size());
    request_.target.assign(target.data(), target.size());
    request_.http_1_0 = version == 10;
  }
  void on_field_impl(http::field, Text name, Text value, error_code&) override {
    request_.fields.append(name.data(), name.size()) += ':';
    request_.fields.append(value.data(), value.size()) += '\n';
  }
  size_t on_body_impl(Text body, error_code&) override {
    request_.body.append(body.data(), body.size());
    return body.size();
  }
  size_t on_chunk_body_impl(uint64_t, Text body, error_code& error) override {
    return on_body_impl(body, error);
  }
  void on_response_impl(int, Text, int, error_code&) override {}
  void on_header_impl(error_code&) override {}
  void on_body_init_impl(const boost::optional<uint64_t>&, error_code&) override {}
  void on_chunk_header_impl(uint64_t, Text, error_code&) override {}
  void on_finish_impl(error_code&) override {}
  // An override in newer Boost only.
  [[maybe_unused]] void on_trailer_field_impl(http::field, Text, Text, error_code&) {}
  // NOLINTEND(readability-identifier-naming)

  HttpRequest& request_;
};

}  // namespace

std::optional<std::string_view> HttpRequest::Header(std::string_view name) const {
  for (std::string_view rest = fields; !rest.empty();) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(line.size() + 1);
    if (line.find(':') == name.size() && EqualsIgnoringCase(line.substr(0, name.size()), name)) {
      return line.substr(name.size() + 1);
    }
  }
  return std::nullopt;
}

struct HttpParser::Message {
  HttpRequest request;
  std::optional<Collector> collector;
};

HttpParser::HttpParser(const HttpLimits& limits)
    : limits_(limits), message_(std::make_unique<Message>()) {}

HttpParser::~HttpParser() = default;

const HttpRequest& HttpParser::request() const { return message_->request; }

HttpParser::Progress HttpParser::Fail(int status, std::string message) {
  error_status_ = status;
  error_ = std::move(message);
  return {0, Event::kError};
}

HttpParser::Progress HttpParser::Parse(std::string_view input) {
  auto& [request, collector] = *message_;
  if (!collector || collector->is_done()) {
    // Some clients send a blank line after a body.
    if (input.starts_with('\r') || input.starts_with('\n')) return {1};
    request.fields.clear();
    if (!request.body.empty()) std::string().swap(request.body);
    collector.emplace(request);
    collector->header_limit(static_cast<uint32_t>(limits_.header_bytes));
    collector->body_limit(limits_.body_bytes);
  }
  const bool in_headers = !collector->is_header_done();
  error_code error;
  const size_t used = collector->put(boost::asio::const_buffer(input.data(), input.size()), error);
  held_bytes_ += used;

  // Beast does not limit the lines around chunks.
  const bool needs_more = error == http::error::need_more;
  const size_t lines = (in_headers ? held_bytes_ : 0) + (needs_more ? input.size() - used : 0);
  if (error == http::error::header_limit || lines > limits_.header_bytes) {
    return Fail(431, Cat("the headers are over the limit of ", FormatLimit(limits_.header_bytes)));
  }
  if (error == http::error::body_limit || held_bytes_ > 2 * limits_.body_bytes) {
    return Fail(413, Cat("the body is over the limit of ", FormatLimit(limits_.body_bytes)));
  }
  if (error && !needs_more) return Fail(400, Cat("malformed HTTP request: ", error.message()));
  if (!collector->is_header_done()) return {used};
  request.keep_alive = collector->keep_alive();
  if (!collector->is_done()) return {used, in_headers ? Event::kHeaders : Event::kNone};
  held_bytes_ = 0;
  return {used, Event::kRequest};
}

Result<std::string> PercentDecode(std::string_view text) {
  const auto encoded = boost::urls::make_pct_string_view(text);
  if (!encoded) return Error{"malformed percent-encoding: write a percent sign as %25"};
  return encoded->decode();
}

}  // namespace keysieve
