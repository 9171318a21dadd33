#pragma once

#include <memory>

#include "net/session.h"
#include "server/service.h"

namespace keysieve {

std::unique_ptr<Session> NewRespSession(const Service& service, Peer& peer);

}  // namespace keysieve
