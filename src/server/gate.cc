#include "server/http_call.h"

#include "base/text.h"
#include "server/visit_deadlines.h"

namespace keysieve {
namespace {

using namespace std::chrono_literals;

// The first of each header that the gate reads.
struct Headers {
  // In one pass, since a flood sends little else.
  explicit Headers(const HttpRequest& request) {
    const auto places =
        std::to_array<std::pair<std::string_view, std::optional<std::string_view>*>>(
            {{"X-Original-URI", &original_uri},
             {"X-Original-Method", &original_method},
             {"Keysieve-Client", &client},
             {"Keysieve-Deny", &deny},
             {"Keysieve-Timeout", &timeout},
             {"X-Forwarded-Uri", &forwarded_uri},
             {"X-Forwarded-Method", &forwarded_method},
             {"X-Original-URL", &original_url}});
    for (std::string_view rest = request.fields; !rest.empty();) {
      const auto [name, value] = HttpRequest::TakeField(rest);
      for (const auto& [wanted, place] : places) {
        if (name.size() != wanted.size() || (name != wanted && !EqualsIgnoringCase(name, wanted)))
          continue;
        if (!*place) *place = value;
        break;
      }
    }
  }

  std::optional<std::string_view> original_uri, forwarded_uri, original_url;
  std::optional<std::string_view> original_method, forwarded_method;
  std::optional<std::string_view> client, deny, timeout;
};

// Laravel takes a method in any case.
bool OnlyReads(const HttpRequest& request, const Headers& headers) {
  const auto reads = [](std::string_view method) {
    return method == "GET" || EqualsIgnoringCase(method, "GET") ||
           EqualsIgnoringCase(method, "HEAD");
  };
  return reads(request.method) && reads(headers.original_method.value_or("GET")) &&
         reads(headers.forwarded_method.value_or("GET"));
}

std::string_view OriginalTarget(const HttpRequest& request, const Headers& headers) {
  const std::string_view own = std::string_view(request.target).substr(kGatePath.size());
  if (own.substr(0, own.find('?')).size() > 1) return own;
  if (headers.original_uri) return *headers.original_uri;
  if (headers.forwarded_uri) return *headers.forwarded_uri;
  const std::string_view url = headers.original_url.value_or(own);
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
  const Headers headers(request);
  const std::string_view deny = headers.deny.value_or("404");
  if (deny != "403" && deny != "404") return call.Fail(400, "Keysieve-Deny must be 403 or 404");
  const bool as_403 = deny == "403";
  const auto timeout = headers.timeout ? ParseTimeout(*headers.timeout) : std::nullopt;
  if (headers.timeout && !timeout)
    return call.Fail(400, "Keysieve-Timeout must be like 100ms or 5s");

  const auto visit =
      std::make_shared<Visit>(call.catalog, call.peer.executor(), call.peer.buffer_share);
  const Visitor visitor{
      .target = OriginalTarget(request, headers),
      .client = headers.client ? *headers.client : request.LastEntry("X-Forwarded-For"),
      .only_reads = OnlyReads(request, headers),
      // Such a config turns every 403 into a 404.
      .takes_refusal = !as_403 || headers.client};
  if (visit->Start(call.catalog->routes, visitor)) {
    if (visit->passage() == Passage::kNoRoute) call.service.unrouted.Add();
    return WriteVerdict(call.peer.Reply(), call.framing, as_403, *visit);
  }
  visit->OnDone([fulfil = call.peer.Defer(1), framing = call.framing, as_403, &done = *visit] {
    fulfil([framing, as_403, visit = done.shared_from_this()](std::string& out) {
      WriteVerdict(out, framing, as_403, *visit);
    });
  });
  if (!call.deadlines) call.deadlines = std::make_shared<VisitDeadlines>(call.peer);
  call.deadlines->Watch(visit, timeout);
}

}  // namespace keysieve
