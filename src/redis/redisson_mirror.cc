#include "base/text.h"
#include "redis/leased_mirror.h"
#include "redis/redisson_layout.h"
#include "redis/stores.h"

namespace keysieve::redis {
namespace {

using redisson::Shape;

// ARGV starts with the shape. Clients remember it, and deny every key once it has changed.
constexpr std::string_view kFunctions = R"lua(
local shape = redis.call('HMGET', KEYS[4], 'size', 'hashIterations')
local size, hashes = shape[1], shape[2]
local same_shape = size == ARGV[1] and hashes == ARGV[2]
)lua";

// A client's add makes a bitmap anew where one was evicted. So a bitmap counts as ours only while
// it has the first few bits that we set, its witnesses. ARGV goes on with their count, they, and
// new bits.
constexpr size_t kWitnesses = 32;
constexpr std::string_view kAdd = R"lua(
if not same_shape or redis.call('TYPE', KEYS[2]).ok ~= 'string' then return ARGV[3] == '-1' end
local first_new, ours = 4 + math.max(ARGV[3], 0), true
for i = 4, first_new - 1 do ours = ours and redis.call('GETBIT', KEYS[2], ARGV[i]) == 1 end
for i = first_new, #ARGV do redis.call('SETBIT', KEYS[2], ARGV[i], 1) end
return ours)lua";

constexpr size_t kChunkBytes = 512 << 10;
constexpr std::string_view kUpload = R"lua(
if ARGV[1] == '0' then redis.call('UNLINK', KEYS[3]) end
return redis.call('STRLEN', KEYS[3]) == tonumber(ARGV[1]) and redis.call('APPEND', KEYS[3], ARGV[2]))lua";

constexpr std::string_view kSwap = R"lua(
if not unbroken or (size and not same_shape) then return false end
if redis.call('STRLEN', KEYS[3]) ~= math.ceil(ARGV[1] / 8) then return false end
if not size then
  redis.call('HSET', KEYS[4], 'size', ARGV[1], 'hashIterations', ARGV[2],
             'expectedInsertions', ARGV[3], 'falseProbability', ARGV[4])
end
return redis.call('RENAME', KEYS[3], KEYS[2]))lua";

struct Settings {
  Shape shape;
  std::string capacity;
  std::string rate;
};

// A new bitmap is made in memory, and sent whole.
class RedissonMirror final : public LeasedMirror {
 public:
  RedissonMirror(Client& client, const MirrorOptions& options)
      : LeasedMirror(client, options, redisson::ConfigKeyOf(options.name)) {
    if (const auto shape = redisson::ShapeFor(options.capacity, options.rate); shape.ok()) {
      settings_ = {*shape, Cat(options.capacity), FormatShortest(options.rate)};
    }
  }

  Result<Standing> Add(std::span<const std::string> keys) override {
    if (!built_) KS_TRY(AdoptSettings());
    const std::vector<uint64_t> positions = PositionsOf(keys, settings_.shape);
    std::vector<std::string> arguments = {Cat(settings_.shape.bits), Cat(settings_.shape.hashes),
                                          built_ ? Cat(witnesses_.size()) : "-1"};
    if (built_) {
      for (const uint64_t witness : witnesses_) arguments.push_back(Cat(witness));
    }
    for (const uint64_t position : positions) arguments.push_back(Cat(position));
    KS_ASSIGN(const Standing standing, Run(Cat(kFunctions, kAdd), std::move(arguments)));
    built_ &= standing == Standing::kIntact;
    Remember(witnesses_, kWitnesses, positions);
    return standing;
  }

  Status Begin(uint64_t /*rows*/) override {
    KS_TRY(Exists());
    KS_TRY(AdoptSettings());
    if (settings_.shape.bits == 0) {
      return Error{Cat("there is no ", config_key_,
                       " to take the size from; call tryInit, or give the mirror a capacity")};
    }
    next_ = {settings_, std::string((settings_.shape.bits + 7) / 8, '\0')};
    return {};
  }

  Status Fill(std::span<const std::string> keys) override {
    const std::vector<uint64_t> positions = PositionsOf(keys, next_.settings.shape);
    for (const uint64_t position : positions) {
      next_.bitmap[position / 8] =
          static_cast<char>(next_.bitmap[position / 8] | 0x80 >> position % 8);
    }
    Remember(next_.witnesses, kWitnesses, positions);
    return {};
  }

  Status Swap() override {
    const Next next = std::exchange(next_, {});
    for (size_t at = 0; at < next.bitmap.size(); at += kChunkBytes) {
      KS_TRY(RunStep(kUpload, {Cat(at), next.bitmap.substr(at, kChunkBytes)}));
    }
    const auto& [shape, capacity, rate] = next.settings;
    KS_TRY(RunStep(Cat(kFunctions, kSwap), {Cat(shape.bits), Cat(shape.hashes), capacity, rate}));
    settings_ = next.settings;
    witnesses_ = next.witnesses;
    built_ = true;
    return {};
  }

  std::optional<std::string> Caveat(uint64_t rows) const override {
    const auto capacity = ParseNumber<uint64_t>(settings_.capacity);
    if (!capacity ||
        (rows <= *capacity && (options_.capacity == 0 || options_.capacity == capacity))) {
      return std::nullopt;
    }
    return Cat("it keeps its capacity of ", FormatCount(*capacity),
               rows > *capacity ? ", which the table has outgrown" : ", not the configured one",
               "; for another size, move the clients to a mirror with a new key");
  }

 private:
  struct Next {
    Settings settings;
    std::string bitmap;
    std::vector<uint64_t> witnesses;
  };

  // Those in Redis come first. If they are lost, the last that were seen are put back.
  Status AdoptSettings() {
    KS_ASSIGN(const Reply fields,
              client_.Call(config_key_, {"HMGET", config_key_, "size", "hashIterations",
                                         "expectedInsertions", "falseProbability"}));
    if (fields[0].kind == Reply::Kind::kNil) return {};
    const Shape shape{ParseNumber<uint64_t>(fields[0].text).value_or(0),
                      ParseNumber<uint8_t>(fields[1].text).value_or(0)};
    if (shape.bits == 0 || shape.bits > redisson::kMaxBits || shape.hashes == 0) {
      return Error{config_key_ + " does not hold the settings of a Redisson filter"};
    }
    if (shape != settings_.shape) built_ = false;
    settings_ = {shape, fields[2].text, fields[3].text};
    return {};
  }

  std::vector<uint64_t> PositionsOf(std::span<const std::string> keys, const Shape& shape) const {
    std::vector<uint64_t> positions;
    for (const std::string& key : keys) {
      const auto encoded = redisson::EncodeKey(key, options_.codec, options_.java_type);
      if (encoded) redisson::AppendPositions(*encoded, shape, positions);
    }
    return positions;
  }

  const std::string config_key_ = redisson::ConfigKeyOf(options_.name);
  Settings settings_;  // With no bits until they are known.
  std::vector<uint64_t> witnesses_;
  Next next_;
};

}  // namespace

std::unique_ptr<Mirror> NewRedissonMirror(Client& client, const MirrorOptions& options) {
  return std::make_unique<RedissonMirror>(client, options);
}

}  // namespace keysieve::redis
