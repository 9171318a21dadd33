#pragma once

#include <optional>

#include "protocol/http_parser.h"
#include "server/catalog.h"

// Who may call what. Both listeners ask.
namespace keysieve {

enum class Access { kPublic, kUser, kAdmin };

struct Denial {
  int status;
  std::string_view reason;
};

// Whether `offered` is a token that is set. The admin token is good wherever the other is.
bool IsUserToken(const Tokens& tokens, std::string_view offered);

std::optional<Denial> CheckAccess(Access needed, const Tokens& tokens, const HttpRequest& request,
                                  bool loopback);

}  // namespace keysieve
