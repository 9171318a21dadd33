#pragma once

#include <string>
#include <vector>

#include "base/clock.h"
#include "net/address.h"
#include "net/dialer.h"

// What [redis] in the config says.
namespace keysieve::redis {

enum class Mode { kStandalone, kSentinel, kCluster };

struct Login {
  std::string username;
  std::string password;

  bool operator==(const Login&) const = default;
};

struct Options {
  std::vector<Address> nodes;  // The server, the sentinels, or some of the cluster's nodes.
  Mode mode = Mode::kStandalone;
  std::string master;
  Login login;
  Login sentinel_login;
  int database = 0;
  TlsOptions tls;
  Duration timeout = std::chrono::milliseconds(250);

  bool operator==(const Options&) const = default;
};

}  // namespace keysieve::redis
