#include "redis/stores.h"

#include <thread>

#include "base/byte_writer.h"
#include "base/event.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/random.h"
#include "base/text.h"

namespace keysieve::redis {
namespace {

using namespace std::chrono_literals;

// Takes or renews the lock. It is taken again if Redis has lost it.
constexpr const char* kClaim = R"lua(
local owner = redis.call('GET', KEYS[1])
if owner and owner ~= ARGV[1] then return 0 end
redis.call('SET', KEYS[1], ARGV[1], 'PX', 5000)
return 1)lua";

constexpr const char* kRelease = R"lua(
if redis.call('GET', KEYS[1]) == ARGV[1] then redis.call('DEL', KEYS[1]) end)lua";

class RedisLock final : public ScanLock {
 public:
  explicit RedisLock(Client& client) : client_(client) {}

  std::optional<Turn> TryTake(const std::string& table) override {
    const std::string name = "keysieve:scan:" + ToHex(ByteWriter().Big(Hash(table), 8).bytes());
    const auto run = [&client = client_, name, owner = Cat(RandomSeed())](const char* script) {
      return client.Call(name, {"EVAL", script, "1", name, owner});
    };
    const Result<Reply> claimed = run(kClaim);
    if (claimed.ok() && claimed->integer != 1) return std::nullopt;
    if (!claimed.ok()) LogWarning("scanning without the lock: " + claimed.error().message);
    return std::make_shared<std::jthread>([run](const std::stop_token& ended) {
      Event pause;
      for (pause.Wait(1s, ended); !ended.stop_requested(); pause.Wait(1s, ended)) (void)run(kClaim);
      (void)run(kRelease);  // If this fails, the lock expires.
    });
  }

 private:
  Client& client_;
};

}  // namespace

std::unique_ptr<ScanLock> NewScanLock(Client& client) {
  return std::make_unique<RedisLock>(client);
}

}  // namespace keysieve::redis
