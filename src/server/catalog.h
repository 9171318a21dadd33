#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/published.h"
#include "gate/routes.h"
#include "net/server.h"
#include "query/guarded_tables.h"
#include "query/uncovered.h"
#include "server/history.h"
#include "server/served_guard.h"

namespace keysieve {

using GuardMap = std::map<std::string, std::shared_ptr<ServedGuard>, std::less<>>;

// Empty when unset.
struct Tokens {
  std::string user;
  std::string admin;
};

struct ServedDatabase {
  std::string name;
  Fence* fence;
  const Budget* budget;
  std::function<std::optional<std::string>()> problem;
  std::function<uint64_t()> scanned_keys;
};

// The guards under all the names that clients have for them, and who may ask. It never changes.
struct Catalog {
  // The guards' routes must parse.
  Catalog(GuardMap by_name, Tokens required, std::string prefix, std::vector<ServedDatabase> used);

  // The guard for a BF.* command's name, or null.
  ServedGuard* FindFilter(std::string_view name) const;
  // The guard for GUARD:KEY, or null. Leaves KEY in `name`.
  ServedGuard* FindRow(std::string_view& name) const;

  const GuardMap guards;
  const Tokens tokens;
  const std::string key_prefix;  // That a Redis client may put before every name.
  const std::vector<ServedDatabase> databases;
  GuardMap filters;  // By name and by alias.
  Routes routes;
  query::GuardedTables tables;
};

// The guard, for a request to hold. It counts on the catalog, whose count is this core's own.
inline std::shared_ptr<Guard> Hold(const std::shared_ptr<const Catalog>& catalog,
                                   const ServedGuard& served) {
  return {catalog, served.guard.get()};
}

// What the listeners serve. It outlives every session.
struct Service {
  Published<Catalog> catalog;
  const CacheMemory& memory;
  const Server& server;
  mutable std::atomic<bool> was_ready{false};  // /readyz has said so, and does not go back on it.
  History history;
  mutable query::Uncovered uncovered;
  mutable Counter unrouted;  // Requests at the gate that match no route.
  // Why the last reload was refused, if it was.
  Published<std::optional<std::string>> reload_error{
      std::make_shared<std::optional<std::string>>()};
  bool http_on_socket = false;  // Set before the first session.
};

// The two protocols, each on one connection. The daemon gives these to its listeners.
std::unique_ptr<Session> NewHttpSession(const Service& service, Peer& peer);
std::unique_ptr<Session> NewRespSession(const Service& service, Peer& peer);

}  // namespace keysieve
