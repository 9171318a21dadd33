#include "redis/leased_mirror.h"

#include "base/random.h"
#include "base/text.h"
#include "redis/stores.h"

namespace keysieve::redis {
namespace {

// A script whose number is not the highest was held up on a connection that we gave up on. `since`
// is the first write of an unbroken run, so a break is still found if the reply to it is lost.
constexpr std::string_view kBefore = R"lua(
local owner, number, confirmed = table.remove(ARGV), table.remove(ARGV), tonumber(table.remove(ARGV))
local lease = redis.call('HMGET', KEYS[1], 'owner', 'since', 'last')
local holder, since, last = lease[1], lease[2], lease[3]
if holder and (holder ~= owner or tonumber(last) >= tonumber(number)) then return 0 end
local unbroken = since and tonumber(since) <= confirmed and confirmed <= tonumber(last)
redis.call('HSET', KEYS[1], 'owner', owner, 'since', unbroken and since or number, 'last', number)
redis.call('PEXPIRE', KEYS[1], 5000)
local function body()
)lua";
constexpr std::string_view kAfter = R"lua(
end
return body() and unbroken and 2 or 1)lua";
enum Verdict { kAnothers = 0, kDamaged = 1, kIntact = 2 };

constexpr const char* kRelease = R"lua(
if redis.call('HGET', KEYS[1], 'owner') == ARGV[1] then redis.call('UNLINK', KEYS[1], KEYS[3]) end)lua";

std::vector<std::string> KeysOf(const std::string& mirror, const std::string& companion) {
  // A hash tag for the mirror's slot. The mirror's own name will not do if it has a stray brace.
  const uint16_t slot = SlotOf(mirror);
  uint64_t tag = 0;
  while (SlotOf(Cat(tag)) != slot) ++tag;
  const std::string prefix = Cat("keysieve:{", tag, "}");
  return {Cat(prefix, ":lease:", mirror), mirror, Cat(prefix, ":next:", mirror), companion};
}

}  // namespace

bool IsTypeOf(MirrorOptions::Layout layout, std::string_view type) {
  if (layout == MirrorOptions::Layout::kRedisson) return type == "string";
  return type == kRedisBloomType || type == kValkeyBloomType;
}

LeasedMirror::LeasedMirror(Client& client, const MirrorOptions& options,
                           const std::string& companion)
    : client_(client),
      options_(options),
      keys_(KeysOf(options.name, companion)),
      owner_(Cat(RandomSeed())) {}

LeasedMirror::~LeasedMirror() { (void)Evaluate(kRelease, {owner_}); }  // Or else it expires.

Result<Reply> LeasedMirror::Evaluate(std::string script, std::vector<std::string> arguments) {
  Command command = {"EVAL", std::move(script), Cat(keys_.size())};
  command.insert(command.end(), keys_.begin(), keys_.end());
  std::ranges::move(arguments, std::back_inserter(command));
  return client_.Call(keys_[0], command);
}

Result<Mirror::Standing> LeasedMirror::Run(std::string_view body,
                                           std::vector<std::string> arguments) {
  arguments.insert(arguments.end(), {Cat(confirmed_), Cat(++sent_), owner_});
  KS_ASSIGN(const Reply verdict, Evaluate(Cat(kBefore, body, kAfter), std::move(arguments)));
  confirmed_ = sent_;
  const bool earlier_break = std::exchange(unreported_break_, false);
  if (verdict.integer == kAnothers) return Standing::kAnothers;
  return verdict.integer == kIntact && !earlier_break ? Standing::kIntact : Standing::kDamaged;
}

Status LeasedMirror::RunStep(std::string_view body, std::vector<std::string> arguments) {
  KS_ASSIGN(const Standing standing, Run(body, std::move(arguments)));
  if (standing == Standing::kIntact) return {};
  unreported_break_ = true;
  return Error{"its keys were removed, rolled back or changed during its build"};
}

Result<bool> LeasedMirror::Exists() {
  const Result<Reply> type = client_.Call(keys_[1], {"TYPE", keys_[1]});
  if (!type.ok()) return type.error();
  if (type->text == "none") return false;
  if (IsTypeOf(options_.layout, type->text)) return true;
  return Error{Cat("the key holds a ", type->text, ", which keysieve will not overwrite")};
}

Status LeasedMirror::RequestRebuild() {
  return client_.Call(keys_[0], {"HDEL", keys_[0], "since"}).status();
}

}  // namespace keysieve::redis
