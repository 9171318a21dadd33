#include "daemon/databases.h"

#include <algorithm>

#include "base/text.h"
#include "daemon/check_guards.h"

namespace keysieve {

Status Databases::RequireUnchanged(const Config& config) const {
  for (const auto& [name, runtime] : runtimes_) {
    const auto next = config.databases.find(name);
    if (next != config.databases.end() && next->second == runtime->config()) continue;
    return Error{Cat("a change to ",
                     name == kDefaultDatabase ? "[database]" : Cat("[databases.", name, "]"),
                     " needs a restart")};
  }
  return {};
}

void Databases::Take(const Config& config) {
  for (const auto& [name, runtime] : runtimes_) {
    const Password& password = runtime->config().endpoint.password;
    old_passwords_[name] = password.setting();
    password.Set(config.databases.at(name).endpoint.password.setting());
  }
  for (const GuardOptions& guard : config.guards) {
    for (const std::string& name : guard.databases) {
      if (runtimes_.contains(name)) continue;
      runtimes_[name] = std::make_unique<DatabaseRuntime>(config.databases.at(name),
                                                          config.names_databases() ? name : "");
      new_.push_back(name);
    }
  }
}

Status Databases::Check(const Config& config, std::span<const GuardOptions> guards) const {
  return Heed(CheckGuards(config, guards, [this](const std::string& name) -> Database& {
    return at(name).database();
  }));
}

void Databases::Open() {
  for (const std::string& name : new_) at(name).OpenFeed();
}

void Databases::Keep(std::span<const GuardOptions> guards) {
  old_passwords_.clear();
  for (const auto& [name, runtime] : runtimes_) {
    std::vector<GuardOptions> its;
    for (const GuardOptions& guard : guards) {
      if (std::ranges::count(guard.databases, name) > 0) its.push_back(guard);
    }
    runtime->SetGuards(its);
  }
  for (const std::string& name : std::exchange(new_, {})) at(name).StartFences();
}

void Databases::Undo() {
  for (const auto& [name, old] : std::exchange(old_passwords_, {}))
    at(name).config().endpoint.password.Set(old);
  for (const std::string& name : std::exchange(new_, {})) runtimes_.erase(name);
}

void Databases::StopThreads() {
  for (const auto& [name, runtime] : runtimes_) runtime->StopThreads();
}

std::vector<ServedDatabase> Databases::served() const {
  std::vector<ServedDatabase> served;
  served.reserve(runtimes_.size());
  for (const auto& [name, runtime] : runtimes_) {
    served.push_back({name, &runtime->fence(), &runtime->budget(),
                      std::bind_front(&DatabaseRuntime::problem, runtime.get()),
                      std::bind_front(&Database::scanned_keys, &runtime->database())});
  }
  return served;
}

}  // namespace keysieve
