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

// Defines add(), for the filter at `key`. A filter at its size limit refuses keys, which BF.MADD
// would report only inside its reply. With "pcall" for `call` such a filter counts as damaged, and
// with "call" the script fails with the server's reason.
std::string DefineAdd(std::string_view key, std::string_view call) {
  // clang-format off
  return Cat(
      "local function add()\n"
      "  local kind = redis.call('TYPE', ", key, ").ok\n"
      "  if kind ~= '", kRedisBloomType, "' and kind ~= '", kValkeyBloomType, "' then return false end\n"
      "  local first_new, ours = ARGV[1] + 2, true\n"
      "  for i = 2, first_new - 1 do ours = ours and redis.call('BF.EXISTS', ", key, ", ARGV[i]) == 1 end\n"
      "  for i = first_new, #ARGV do\n"
      "    if type(redis.", call, "('BF.ADD', ", key, ", ARGV[i])) == 'table' then return false end\n"
      "  end\n"
      "  return ours\n"
      "end\n");
  // clang-format on
}

std::string OnLive(std::string_view body) { return Cat(DefineAdd("KEYS[2]", "pcall"), body); }
std::string OnNext(std::string_view body) { return Cat(DefineAdd("KEYS[3]", "call"), body); }

class RedisBloomMirror final : public LeasedMirror {
 public:
  RedisBloomMirror(Client& client, const MirrorOptions& options)
      : LeasedMirror(client, options, options.name) {}

  Result<Standing> Add(std::span<const std::string> keys) override {
    KS_ASSIGN(const Standing standing, Run(OnLive(built_ ? "return add()" : "return add() or true"),
                                           Arguments(live_witnesses_, keys)));
    built_ &= standing == Standing::kIntact;
    Remember(live_witnesses_, kWitnesses, keys);
    return standing;
  }

  Status Begin(uint64_t rows) override {
    const std::string& name = options_.name;
    KS_ASSIGN(const bool exists, Exists());
    if (capacity_ == 0 && exists) {
      KS_ASSIGN(const Reply info, client_.Call(name, {"BF.INFO", name}));
      capacity_ = info[1].integer;
    }
    const Result<Reply> probe = client_.Call(name, {"BF.EXISTS", name, ""});
    if (!probe.ok())
      return Error{"it needs the RedisBloom module or valkey-bloom: " + probe.error().message};
    next_witnesses_.clear();
    return RunStep(
        "redis.call('UNLINK', KEYS[3]) return redis.call('BF.RESERVE', KEYS[3], ARGV[1], ARGV[2])",
        {FormatShortest(options_.rate), Cat(std::max(capacity_, CapacityFor(rows)))});
  }

  Status Fill(std::span<const std::string> keys) override {
    KS_TRY(RunStep(OnNext("return add()"), Arguments(next_witnesses_, keys)));
    Remember(next_witnesses_, kWitnesses, keys);
    return {};
  }

  Status Swap() override {
    KS_TRY(RunStep(OnNext("return unbroken and add() and redis.call('RENAME', KEYS[3], KEYS[2])"),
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
