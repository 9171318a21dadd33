#include "protocol/http_parser.h"

#include <boost/beast/http/basic_parser.hpp>
#include <boost/url/pct_string_view.hpp>

#include "base/text.h"

namespace keysieve {
namespace {

namespace http = boost::beast::http;
using boost::beast::error_code;
using Text = boost::beast::string_view;

struct Refusal {
  int status;
  const char* reason;
};

// Turns http://HOST/PATH into /PATH, and makes HOST the request's Host (RFC 9112, 3.2.2).
std::optional<Refusal> ToOriginForm(HttpRequest& request) {
  const std::string_view target = request.target;
  if (target.starts_with('/')) return std::nullopt;
  const size_t scheme_end = target.find("://");
  const std::string scheme = Lower(target.substr(0, scheme_end));
  if (scheme_end == std::string_view::npos || (scheme != "http" && scheme != "https")) {
    return std::nullopt;
  }
  const std::string_view rest = target.substr(scheme_end + 3);
  const std::string_view host = rest.substr(0, rest.find_first_of("/?"));
  if (host.empty() || host[0] == ':' || host.find_first_of("@#") != std::string_view::npos) {
    return Refusal{400, "expected /PATH or http://HOST/PATH, without a user's name"};
  }
  const std::string_view path = rest.substr(host.size());
  request.fields.insert(0, Cat("Host:", host, "\n"));
  request.target = Cat(path.starts_with('/') ? "" : "/", path);
  return std::nullopt;
}

// Fills one request. Unlike Beast's own parser, it allocates nothing for a usual one.
class Collector final : public http::basic_parser<true> {
 public:
  explicit Collector(HttpRequest& request) : request_(request) {}

  // Once the headers are in: what Beast lets through of a request that a proxy before us could read
  // in another way (RFC 9112, 3.2, 6.1 and 6.3). Its body would run as the next request.
  std::optional<Refusal> CheckHeaders() const {
    if (hosts_ > 1) return Refusal{400, "send one Host header, not several"};
    if (codings_.empty()) return std::nullopt;
    if (request_.http_1_0) {
      return Refusal{400, "HTTP/1.0 has no Transfer-Encoding; send Content-Length"};
    }
    if (request_.Header("Content-Length")) {
      return Refusal{400, "send Content-Length or Transfer-Encoding, not both"};
    }
    const std::string_view list = Trim(codings_, ", \t");
    const size_t last = list.rfind(',') + 1;
    if (!chunked() || !EqualsIgnoringCase(Trim(list.substr(last)), "chunked")) {
      return Refusal{400,
                     "the body's length is unknown; send Content-Length, or Transfer-Encoding: "
                     "chunked alone"};
    }
    if (last == 0) return std::nullopt;
    return Refusal{501, "the only Transfer-Encoding is chunked; send the body uncompressed"};
  }

 private:
  // NOLINTBEGIN(readability-identifier-naming): Beast names these.
  void on_request_impl(http::verb, Text method, Text target, int version, error_code&) override {
    request_.method.assign(method.data(), method.size());
    request_.target.assign(target.data(), target.size());
    request_.http_1_0 = version == 10;
  }
  void on_field_impl(http::field field, Text name, Text value, error_code&) override {
    // Trailers are not headers, and an HTTP/1.0 client cannot read "100 Continue" (RFC 9110, 6.5.1
    // and 10.1.1).
    if (is_header_done() || (field == http::field::expect && request_.http_1_0)) return;
    if (field == http::field::host) ++hosts_;
    if (field == http::field::transfer_encoding) codings_.append(value.data(), value.size()) += ',';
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
  int hosts_ = 0;
  std::string codings_;  // Each Transfer-Encoding header's value, and a comma.
};

}  // namespace

std::pair<std::string_view, std::string_view> HttpRequest::TakeField(std::string_view& rest) {
  const std::string_view line = rest.substr(0, rest.find('\n'));
  rest.remove_prefix(line.size() + 1);
  const size_t colon = line.find(':');
  return {line.substr(0, colon), line.substr(colon + 1)};
}

std::optional<std::string_view> HttpRequest::Header(std::string_view name) const {
  for (std::string_view rest = fields; !rest.empty();) {
    if (const auto [its_name, value] = TakeField(rest); EqualsIgnoringCase(its_name, name))
      return value;
  }
  return std::nullopt;
}

std::string_view HttpRequest::LastEntry(std::string_view name) const {
  std::string_view list;
  for (std::string_view rest = fields; !rest.empty();) {
    if (const auto [its_name, value] = TakeField(rest); EqualsIgnoringCase(its_name, name))
      list = value;
  }
  return Trim(list.substr(list.rfind(',') + 1));
}

struct HttpParser::Message {
  HttpRequest request;
  std::optional<Collector> collector;
};

HttpParser::HttpParser(const HttpLimits& limits)
    : limits_(limits), message_(std::make_unique<Message>()) {}

HttpParser::~HttpParser() = default;

const HttpRequest& HttpParser::request() const { return message_->request; }

void HttpParser::Clear() {
  constexpr size_t kUsualBytes = 1024;
  HttpRequest& request = message_->request;
  for (std::string* part : {&request.method, &request.target, &request.fields, &request.body}) {
    if (part->capacity() > kUsualBytes) std::string().swap(*part);
  }
}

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
    request.body.clear();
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
  if (in_headers) {
    std::optional<Refusal> refusal = collector->CheckHeaders();
    if (!refusal) refusal = ToOriginForm(request);
    if (refusal) return Fail(refusal->status, refusal->reason);
  }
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
