#include "server/http_call.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "gate/url.h"

namespace keysieve {
namespace {

constexpr std::string_view kHeaders =
    "Content-Security-Policy: default-src 'self'; img-src data:; form-action 'none'; "
    "frame-ancestors 'none'\r\nX-Content-Type-Options: nosniff\r\n";

struct PageFile {
  std::string_view name;
  std::string_view text;
};

constexpr auto kFiles = std::to_array<PageFile>({
#include "page_files.inc"
});

}  // namespace

void ServePageFile(const HttpCall& call) {
  const std::string_view target = call.request.target;
  const std::string_view path = target.substr(0, target.find('?'));
  const std::string_view name = path == "/" ? "page.html" : path.substr(path.rfind('/') + 1);
  const auto* const file = std::ranges::find(kFiles, name, &PageFile::name);
  if (file == kFiles.end()) return call.Fail(400, "the status page has no such file");
  const char* const type = name.ends_with(".js")    ? "text/javascript; charset=utf-8"
                           : name.ends_with(".css") ? "text/css; charset=utf-8"
                                                    : "text/html; charset=utf-8";
  call.Reply({200, kHeaders, type}, file->text);
}

void ServeHistory(const HttpCall& call) {
  const auto after = ValuesOf(call.request.target, "after").value_or(std::vector<std::string>());
  call.Reply({}, call.service.history.Json(
                     after.empty() ? 0 : ParseNumber<int64_t>(after[0]).value_or(0)));
}

}  // namespace keysieve
