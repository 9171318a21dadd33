#include "server/catalog.h"

#include "base/text.h"
#include "server/http_call.h"

namespace keysieve {
namespace {

bool AsksIfAlive(const HttpRequest& request) {
  const std::string_view target = request.target;
  return target.substr(0, target.find('?')) == "/healthz";
}

class HttpSession final : public Session {
 public:
  HttpSession(const Service& service, Peer& peer) : service_(service), peer_(peer) {}

  size_t Consume(std::string_view input) override {
    const auto [used, event] = parser_.Parse(input);
    if (event == HttpParser::Event::kError) {
      Close(parser_.error_status(), parser_.error());
    } else if (event != HttpParser::Event::kNone && !refusal_.empty()) {
      const bool is_probe = event == HttpParser::Event::kRequest && AsksIfAlive(parser_.request());
      is_probe ? OnRequest(/*last=*/true) : Refuse(refusal_);
    } else if (event == HttpParser::Event::kHeaders) {
      OnHeaders();
    } else if (event == HttpParser::Event::kRequest) {
      OnRequest(/*last=*/peer_.stopping() && used == input.size());
    }
    return used;
  }

  size_t held_bytes() const override { return parser_.held_bytes(); }
  void Refuse(std::string_view reason) override { Close(503, reason); }

  bool ServeOnlyProbe(std::string_view reason) override {
    refusal_ = reason;
    return true;
  }

 private:
  HttpCall NewCall(bool keep_alive) {
    const HttpRequest& request = parser_.request();
    return {service_,   service_.catalog.Get(),
            request,    peer_,
            deadlines_, {request.method == "HEAD", keep_alive, request.http_1_0}};
  }

  // A request that will be refused is refused before its body is taken in.
  void OnHeaders() {
    HttpCall call = NewCall(/*keep_alive=*/false);
    if (ResolveRoute(call) == nullptr) return peer_.Finish();
    if (EqualsIgnoringCase(call.request.Header("Expect").value_or(""), "100-continue")) {
      peer_.Reply() += "HTTP/1.1 100 Continue\r\n\r\n";
    }
  }

  void OnRequest(bool last) {
    HttpCall call = NewCall(parser_.request().keep_alive && !last);
    if (const HttpHandler handle = ResolveRoute(call)) handle(call);
    if (!call.framing.keep_alive) peer_.Finish();
    parser_.Clear();
  }

  void Close(int status, std::string_view reason) {
    WriteHttpReply(peer_.Reply(), {}, {status, status == 503 ? "Retry-After: 1\r\n" : ""},
                   {ErrorBody(reason)});
    peer_.Finish();
  }

  const Service& service_;
  Peer& peer_;
  HttpParser parser_;
  std::string refusal_;  // Empty unless the connection is past the limit.
  std::shared_ptr<VisitDeadlines> deadlines_;
};

}  // namespace

std::unique_ptr<Session> NewHttpSession(const Service& service, Peer& peer) {
  return std::make_unique<HttpSession>(service, peer);
}

}  // namespace keysieve
