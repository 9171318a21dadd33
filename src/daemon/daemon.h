#pragma once

#include <optional>

#include "daemon/engine.h"

namespace keysieve {

// A running keysieve: an engine behind its listeners.
class Daemon {
 public:
  static Result<std::unique_ptr<Daemon>> Start(const Config& config);
  // Answers the requests that have arrived, then stops.
  ~Daemon();

  // Takes the guards, tokens and key prefix of `config`, or fails and changes nothing.
  Status Reload(const Config& config, const std::function<bool()>& keep_waiting);

  const Address& http() const { return http_; }
  const std::optional<Address>& resp() const { return resp_; }
  const Service& service() const { return *service_; }

 private:
  explicit Daemon(const Config& config) : started_with_(config), server_(config.listen.server) {}

  const Config started_with_;
  Server server_;  // Outlives the engine, whose threads post to its loops.
  std::unique_ptr<Engine> engine_;
  std::unique_ptr<Service> service_;
  Address http_;
  std::optional<Address> resp_;
};

}  // namespace keysieve
