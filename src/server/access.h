#pragma once

#include <optional>

#include "protocol/http_parser.h"
#include "server/catalog.h"

// Who may call what. Both listeners ask.
namespace keysieve {

// kGateway is kUser for a caller that may pass on a visitor's Host.
enum class Access { kPublic, kGateway, kUser, kAdmin };

// Where a connection comes from. No browser can reach a Unix socket.
enum class Caller { kRemote, kLoopback, kUnixSocket };

struct Denial {
  int status;
  std::string_view reason;
};

// Whether `offered` is a token that is set. The admin token is good wherever the other is.
bool IsUserToken(const Tokens& tokens, std::string_view offered);

std::optional<Denial> CheckAccess(Access needed, const Tokens& tokens, const HttpRequest& request,
                                  Caller caller);

}  // namespace keysieve
