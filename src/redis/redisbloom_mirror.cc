#include "base/text.h"
#include "filter/sizing.h"
#include "redis/leased_mirror.h"
#include "redis/stores.h"

namespace keysieve::redis {
namespace {

// A client's BF.ADD makes a filter anew where one was evicted. So a filter counts as ours only
// while it has the first few keys that we gave it, its witnesses. ARGV is their count, they, and
// new keys.
constexpr size_t kWitnesses = 4;
constexpr std::string_view kFunctions = R"lua(
local function add(key)
  if redis.call('TYPE', key).ok ~= 'MBbloom--' then return false end
  local witnesses, ours = tonumber(ARGV[1]), true
  for i = 2, witnesses + 1 do ours = ours and redis.call('BF.EXISTS', key, ARGV[i]) == 1 end
  if #ARGV > witnesses + 1 then redis.call('BF.MADD', key, unpack(ARGV, witnesses + 2)) end
  return ours
end
)lua";

class RedisBloomMirror final : public LeasedMirror {
 public:
  RedisBloomMirror(Client& client, const MirrorOptions& options)
      : LeasedMirror(client, options, options.name) {}

  Result<Standing> Add(std::span<const std::string> keys) override {
    KS_ASSIGN(const Standing standing,
              Run(Cat(kFunctions, "return add(live) or ", built_ ? "false" : "true"),
                  Arguments(live_witnesses_, keys)));
    built_ &= standing == Standing::kIntact;
    Remember(live_witnesses_, kWitnesses, keys);
    return standing;
  }

  Status Begin(uint64_t rows) override {
    const std::string& name = options_.name;
    KS_ASSIGN(const bool exists, ExistsAs("MBbloom--"));
    if (capacity_ == 0 && exists) {
      KS_ASSIGN(const Reply info, client_.Call(name, {"BF.INFO", name}));
      capacity_ = info[1].integer;
    }
    const Result<Reply> probe = client_.Call(name, {"BF.EXISTS", name, ""});
    if (!probe.ok()) return Error{"it needs the RedisBloom module: " + probe.error().message};
    next_witnesses_.clear();
    return RunStep(
        "redis.call('UNLINK', next) return redis.call('BF.RESERVE', next, ARGV[1], ARGV[2])",
        {FormatShortest(options_.rate), Cat(std::max(capacity_, CapacityFor(rows)))});
  }

  Status Fill(std::span<const std::string> keys) override {
    KS_TRY(RunStep(Cat(kFunctions, "return add(next)"), Arguments(next_witnesses_, keys)));
    Remember(next_witnesses_, kWitnesses, keys);
    return {};
  }

  Status Swap() override {
    KS_TRY(RunStep(
        Cat(kFunctions, "return unbroken and add(next) and redis.call('RENAME', next, live)"),
        Arguments(next_witnesses_, {})));
    live_witnesses_ = next_witnesses_;
    built_ = true;
    return {};
  }

 private:
  static std::vector<std::string> Arguments(std::vector<std::string> witnesses,
                                            std::span<const std::string> keys) {
    witnesses.insert(witnesses.begin(), Cat(witnesses.size()));
    witnesses.insert(witnesses.end(), keys.begin(), keys.end());
    return witnesses;
  }

  uint64_t capacity_ = options_.capacity;
  std::vector<std::string> live_witnesses_;
  std::vector<std::string> next_witnesses_;
};

}  // namespace

std::unique_ptr<Mirror> NewRedisBloomMirror(Client& client, const MirrorOptions& options) {
  return std::make_unique<RedisBloomMirror>(client, options);
}

}  // namespace keysieve::redis
