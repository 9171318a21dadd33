#include "cli/node_url.h"

#include <netdb.h>
#include <sys/un.h>

#include <array>
#include <memory>
#include <set>

#include "base/text.h"

namespace keysieve {

Result<NodeUrl> NodeUrl::Parse(std::string_view text) {
  // It does not quote the text, which may hold a token.
  const Error expected{
      "expected http://HOST:PORT, https://HOST:PORT or unix:PATH; tokens come from --config"};
  NodeUrl url;
  if (constexpr std::string_view kUnix = "unix:"; text.starts_with(kUnix)) {
    url.address.path = text.substr(kUnix.size());
    const size_t length = url.address.path.size();
    return length == 0 || length >= sizeof(sockaddr_un::sun_path) ? Result<NodeUrl>(expected) : url;
  }
  if (const size_t end = text.find("://"); end != std::string::npos) {
    const std::string scheme = Lower(text.substr(0, end));
    if (scheme != "http" && scheme != "https") return expected;
    url.tls = scheme == "https";
    text.remove_prefix(end + 3);
  }
  if (text.ends_with('/')) text.remove_suffix(1);
  const bool has_port = text.find(':') != std::string::npos && !text.ends_with(']');
  const char* const usual_port = has_port || !url.tls ? "" : *url.tls ? ":443" : ":80";
  const Result<Address> address = Address::Parse(Cat(text, usual_port));
  if (!address.ok() || address->port == 0 || text.find_first_of("@?#") != std::string::npos)
    return expected;
  url.address = *address;
  return url;
}

Result<std::vector<Address>> NodeUrl::Resolve() const {
  if (!address.path.empty()) return std::vector{address};
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (const int error = getaddrinfo(address.host.c_str(), nullptr, &hints, &first); error != 0)
    return Error{Cat("cannot resolve ", address.host, ": ", gai_strerror(error))};
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(first, freeaddrinfo);
  std::set<Address> found;
  for (const addrinfo* each = first; each != nullptr; each = each->ai_next) {
    std::array<char, NI_MAXHOST> ip{};
    const int error = getnameinfo(each->ai_addr, each->ai_addrlen, ip.data(), ip.size(), nullptr, 0,
                                  NI_NUMERICHOST);
    if (error != 0) return Error{Cat("cannot resolve ", address.host, ": ", gai_strerror(error))};
    found.insert({ip.data(), address.port});
  }
  return std::vector(found.begin(), found.end());
}

}  // namespace keysieve
