#pragma once

#include <string>

#include "base/result.h"

namespace keysieve {

struct InitOptions {
  std::string url;
  std::string table;
  std::string key;  // If empty, the table's primary key.
  bool tls = false;
  std::string tls_ca;
};

// `keysieve init`: prints a config that guards the table.
Status Init(const InitOptions& options);

}  // namespace keysieve
