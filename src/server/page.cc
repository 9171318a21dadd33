#include "server/http_call.h"

namespace keysieve {
namespace {

constexpr std::string_view kHeaders =
    "Content-Security-Policy: default-src 'self'; img-src data:; form-action 'none'; "
    "frame-ancestors 'none'\r\nX-Content-Type-Options: nosniff\r\n";

constexpr std::string_view kHtml =
#include "page.html.inc"
    ;
constexpr std::string_view kStyle =
#include "page.css.inc"
    ;
constexpr std::string_view kScript =
#include "page.js.inc"
    ;

}  // namespace

void ServePage(const HttpCall& call) {
  call.Reply({200, kHeaders, "text/html; charset=utf-8"}, kHtml);
}

void ServePageStyle(const HttpCall& call) {
  call.Reply({200, kHeaders, "text/css; charset=utf-8"}, kStyle);
}

void ServePageScript(const HttpCall& call) {
  call.Reply({200, kHeaders, "text/javascript; charset=utf-8"}, kScript);
}

}  // namespace keysieve
