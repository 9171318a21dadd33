#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "net/address.h"

namespace keysieve {

// The value of --node: http://HOST:PORT, the same with https:// or with no scheme, or unix:PATH.
struct NodeUrl {
  static Result<NodeUrl> Parse(std::string_view text);
  // Each IP address of its host, in order. A Unix socket is its own.
  Result<std::vector<Address>> Resolve() const;

  Address address;
  std::optional<bool> tls;  // Empty if it has no scheme.
};

}  // namespace keysieve
