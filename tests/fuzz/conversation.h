#pragma once

#include <string_view>

#include "net/session.h"
#include "server/catalog.h"

namespace keysieve {

// Sends `input` to a new session in front of a small guard, in pieces of a size that its first byte
// picks. Aborts if a reply is never made.
void Converse(std::unique_ptr<Session> (*new_session)(const Service&, Peer&),
              std::string_view input);

}  // namespace keysieve
