#include "server/access.h"

#include <openssl/crypto.h>

#include <algorithm>
#include <array>

#include "base/text.h"

namespace keysieve {
namespace {

bool Matches(std::string_view token, std::string_view offered) {
  return !token.empty() && token.size() == offered.size() &&
         CRYPTO_memcmp(token.data(), offered.data(), token.size()) == 0;
}

std::string_view BearerToken(const HttpRequest& request) {
  constexpr std::string_view kScheme = "Bearer ";
  const std::string_view header = request.Header("Authorization").value_or("");
  if (!EqualsIgnoringCase(header.substr(0, kScheme.size()), kScheme)) return {};
  return Trim(header.substr(kScheme.size()));
}

// Whether a site on the Internet could have this Host. It can point its own name at 127.0.0.1, and
// its pages may then read our replies. Such a GET has no Origin to tell it by.
bool IsPublicName(std::string_view host) {
  constexpr auto kPrivateDomains =
      std::to_array<std::string_view>({"localhost", "localdomain", "local", "internal", "svc"});
  if (host.starts_with('[')) return false;
  const std::string_view name = Trim(host.substr(0, host.find(':')), ".");
  const size_t dot = name.rfind('.');
  if (dot == std::string_view::npos) return false;
  const std::string_view last = name.substr(dot + 1);
  // To a browser, a host that ends in a number is an address.
  return !ParseNumber<uint8_t>(last) && std::ranges::count(kPrivateDomains, Lower(last)) == 0;
}

// Browsers send Origin with every POST and PUT. The host must be loopback too, because a hostile
// site can point its own name at 127.0.0.1 and so become the same origin.
bool FromAnotherSite(const HttpRequest& request) {
  const auto origin = request.Header("Origin");
  if (!origin) return false;
  const std::string_view host = request.Header("Host").value_or("");
  const Result<Address> address = Address::Parse(host);
  return (*origin != Cat("http://", host) && *origin != Cat("https://", host)) || !address.ok() ||
         !address->IsLoopback();
}

// A proxy on this machine calls from loopback for whoever calls it.
bool IsProxied(const HttpRequest& request) {
  return std::ranges::any_of(std::array{"Forwarded", "X-Forwarded-For", "X-Real-IP", "Via"},
                             [&](const char* name) { return request.Header(name).has_value(); });
}

}  // namespace

bool IsUserToken(const Tokens& tokens, std::string_view offered) {
  return Matches(tokens.user, offered) || Matches(tokens.admin, offered);
}

std::optional<Denial> CheckAccess(Access needed, const Tokens& tokens, const HttpRequest& request,
                                  Caller caller) {
  if (needed == Access::kPublic) return std::nullopt;
  if (!tokens.user.empty() && !IsUserToken(tokens, BearerToken(request))) {
    return Denial{401, "send listen.token in the header Authorization: Bearer TOKEN"};
  }
  if (needed == Access::kGateway) return std::nullopt;
  if (tokens.user.empty() && caller == Caller::kLoopback &&
      IsPublicName(request.Header("Host").value_or("")) &&
      !Matches(tokens.admin, BearerToken(request))) {
    return Denial{403,
                  "this Host could be another site's; ask for localhost or an IP address, or set "
                  "listen.token"};
  }
  if (needed == Access::kUser) return std::nullopt;
  if (!tokens.admin.empty()) {
    const std::string_view offered = BearerToken(request);
    if (Matches(tokens.admin, offered)) return std::nullopt;
    return Denial{Matches(tokens.user, offered) ? 403 : 401,
                  "send listen.admin_token in the header Authorization: Bearer TOKEN"};
  }
  if (caller != Caller::kRemote && !FromAnotherSite(request) && !IsProxied(request))
    return std::nullopt;
  return Denial{403,
                "without listen.admin_token, admin calls are for programs on this machine only"};
}

}  // namespace keysieve
