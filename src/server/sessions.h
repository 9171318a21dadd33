#pragma once

#include "net/session.h"
#include "server/catalog.h"

// The two protocols, each on one connection. The daemon gives these to its listeners.
namespace keysieve {

std::unique_ptr<Session> NewHttpSession(const Service& service, Peer& peer);
std::unique_ptr<Session> NewRespSession(const Service& service, Peer& peer);

}  // namespace keysieve
