#include "server/http_call.h"

#include "base/text.h"
#include "server/visit_deadlines.h"

namespace keysieve {
namespace {

using namespace std::chrono_literals;

// Laravel takes a method in any case.
bool OnlyReads(const HttpRequest& request) {
  const auto reads = [](std::string_view method) {
    return EqualsIgnoringCase(method, "GET") || EqualsIgnoringCase(method, "HEAD");
  };
  return reads(request.method) && reads(request.Header("X-Original-Method").value_or("GET")) &&
         reads(request.Header("X-Forwarded-Method").value_or("GET"));
}

std::string_view OriginalTarget(const HttpRequest& request) {
  const std::string_view own = std::string_view(request.target).substr(kGatePath.size());
  if (own.substr(0, own.find('?')).size() > 1) return own;
  if (const auto original = request.Header("X-Original-URI")) return *original;
  if (const auto forwarded = request.Header("X-Forwarded-Uri")) return *forwarded;
  const std::string_view url = request.Header("X-Original-URL").value_or(own);
  const size_t scheme = url.starts_with('/') ? std::string_view::npos : url.find("://");
  if (scheme == std::string_view::npos) return url;
  return url.substr(std::min(url.find('/', scheme + 3), url.size()));
}

// "100ms" or "5s".
std::optional<Duration> ParseTimeout(std::string_view text) {
  const bool milliseconds = text.ends_with("ms");
  const auto count = ParseNumber<uint32_t>(text.substr(0, text.size() - (milliseconds ? 2 : 1)));
  if (!count || !text.ends_with('s')) return std::nullopt;
  return *count * (milliseconds ? 1ms : 1000ms);
}

const std::string& HeadersOf(Passage passage) {
  static const auto kHeaders = [] {
    std::array<std::string, kPassageNames.size()> headers;
    for (size_t i = 0; i < headers.size(); ++i)
      headers[i] = Cat("Keysieve-Verdict: ", kPassageNames[i], "\r\n");
    const auto of = [&](Passage each) -> auto& { return headers[static_cast<size_t>(each)]; };
    of(Passage::kAllowed) += "Keysieve-Miss: allowed\r\n";
    of(Passage::kShadowed) += kWouldDeny;
    of(Passage::kDenied) += "Keysieve-Source: filter\r\n";
    of(Passage::kRefused) += "Retry-After: 1\r\n";
    return headers;
  }();
  return kHeaders[static_cast<size_t>(passage)];
}

// nginx gets no body, because it closes the connection rather than read one.
void WriteVerdict(std::string& out, const HttpFraming& framing, bool as_403, const Visit& visit) {
  const Passage passage = visit.passage().value_or(Passage::kUnsure);
  const std::string& headers = HeadersOf(passage);
  if (passage == Passage::kDenied) {
    if (as_403) return WriteHttpReply(out, framing, {403, headers}, {});
    // A guard's name needs no escaping.
    WriteHttpReply(out, framing, {404, headers},
                   {R"({"error":")", visit.guard_name(), R"( not found"})"});
  } else if (passage == Passage::kRefused) {
    if (as_403)
      return WriteHttpReply(out, framing, {403, headers + "Keysieve-Status: 429\r\n"}, {});
    WriteHttpReply(out, framing, {429, headers}, {R"({"error":"too many requests"})"});
  } else {
    WriteHttpReply(out, framing, {200, headers}, {});
  }
}

}  // namespace

void Gate(const HttpCall& call) {
  const HttpRequest& request = call.request;
  const std::string_view deny = request.Header("Keysieve-Deny").value_or("404");
  if (deny != "403" && deny != "404") return call.Fail(400, "Keysieve-Deny must be 403 or 404");
  const bool as_403 = deny == "403";
  const auto timeout_text = request.Header("Keysieve-Timeout");
  const auto timeout = timeout_text ? ParseTimeout(*timeout_text) : std::nullopt;
  if (timeout_text && !timeout) return call.Fail(400, "Keysieve-Timeout must be like 100ms or 5s");
  const auto client = request.Header("Keysieve-Client");

  const auto visit =
      std::make_shared<Visit>(call.catalog, call.peer.executor(), call.peer.buffer_share);
  const Visitor visitor{.target = OriginalTarget(request),
                        .client = client ? *client : request.LastEntry("X-Forwarded-For"),
                        .only_reads = OnlyReads(request),
                        // Such a config turns every 403 into a 404.
                        .takes_refusal = !as_403 || client};
  if (visit->Start(call.catalog->routes, visitor))
    return WriteVerdict(call.peer.Reply(), call.framing, as_403, *visit);
  visit->OnDone([fulfil = call.peer.Defer(1), framing = call.framing, as_403, &done = *visit] {
    fulfil([framing, as_403, visit = done.shared_from_this()](std::string& out) {
      WriteVerdict(out, framing, as_403, *visit);
    });
  });
  if (!call.deadlines) call.deadlines = std::make_shared<VisitDeadlines>(call.peer);
  call.deadlines->Watch(visit, timeout);
}

}  // namespace keysieve
