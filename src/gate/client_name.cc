#include "gate/client_name.h"

#include <arpa/inet.h>

#include <algorithm>
#include <array>
#include <optional>

#include "base/text.h"

namespace keysieve {
namespace {

// "[::1]:80" and "10.0.0.1:80" have one.
std::string_view WithoutPort(std::string_view client) {
  if (client.starts_with('[')) return client.substr(1, client.find(']') - 1);
  const size_t colon = client.find(':');
  const bool has_port = colon == client.rfind(':') && client.find('.') < colon;
  return has_port ? client.substr(0, colon) : client;
}

// Null unless it is an IPv6 address.
std::optional<std::string> NetworkOf(std::string_view address) {
  in6_addr bytes{};
  if (address.find(':') == std::string_view::npos ||
      inet_pton(AF_INET6, std::string(address).c_str(), &bytes) != 1) {
    return std::nullopt;
  }
  std::array<char, INET6_ADDRSTRLEN> text{};
  if (IN6_IS_ADDR_V4MAPPED(&bytes))
    return inet_ntop(AF_INET, &bytes.s6_addr[12], text.data(), text.size());
  std::fill_n(&bytes.s6_addr[8], 8, 0);
  return Cat(inet_ntop(AF_INET6, &bytes, text.data(), text.size()), "/64");
}

}  // namespace

std::string ClientKey(std::string_view client) {
  const std::string_view address = WithoutPort(client);
  return NetworkOf(address).value_or(std::string(address));
}

std::string ClientName(std::string_view client) {
  std::string name = ClientKey(client).substr(0, 64);
  std::ranges::replace_if(name, [](unsigned char c) { return c < ' ' || c > '~'; }, '?');
  return name;
}

}  // namespace keysieve
