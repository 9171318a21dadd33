#pragma once

#include "net/session.h"
#include "server/service.h"

namespace keysieve {

std::unique_ptr<Session> NewHttpSession(const Service& service, Peer& peer);

}  // namespace keysieve
