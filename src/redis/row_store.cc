#include "redis/stores.h"

#include "base/log.h"
#include "base/text.h"

namespace keysieve::redis {
namespace {

class RowStore final : public SharedCache {
 public:
  explicit RowStore(std::unique_ptr<Client> client) : client_(std::move(client)) {
    Send("", {"PING"});  // So that a wrong setting is logged at the start.
  }

  void Get(const std::string& name, std::function<void(std::optional<std::string>)> done) override {
    client_->Send(name, {"GET", name}, [this, done = std::move(done)](Result<Reply> reply) {
      const bool hit = Succeeded(reply) && reply->kind == Reply::Kind::kText;
      done(hit ? std::optional(std::move(reply->text)) : std::nullopt);
    });
  }

  void Put(const std::string& name, std::string value, Duration ttl) override {
    Send(name, {"SET", name, std::move(value), "PX", Cat(ttl / std::chrono::milliseconds(1))});
  }

  void Erase(const std::string& name) override { Send(name, {"DEL", name}); }

 private:
  void Send(std::string_view name, const Command& command) {
    client_->Send(name, command, [this](const Result<Reply>& reply) { Succeeded(reply); });
  }

  bool Succeeded(const Result<Reply>& reply) {
    if (!reply.ok() && SystemClock().Now() >= quiet_until_) {
      quiet_until_ = SystemClock().Now() + std::chrono::minutes(1);
      LogWarning("lookups go on without the shared cache: " + reply.error().message);
    }
    return reply.ok();
  }

  TimePoint quiet_until_;  // Of the client's thread.
  const std::unique_ptr<Client> client_;
};

}  // namespace

std::unique_ptr<SharedCache> NewRowStore(std::unique_ptr<Client> client) {
  return std::make_unique<RowStore>(std::move(client));
}

}  // namespace keysieve::redis
