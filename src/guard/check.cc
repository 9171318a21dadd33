#include "guard/check.h"

#include <cstring>

#include "key/plain_integer.h"

namespace keysieve {

void Check::Reserve(size_t keys) {
  takes_integers() ? integers_.reserve(keys) : keys_.reserve(keys);
}

Status Check::AddKeys(std::span<const std::string_view> texts) {
  size_t plain = 0;
  if (takes_integers()) {
    const size_t before = integers_.size();
    integers_.resize(before + texts.size());
    uint64_t* const values = integers_.data() + before;
    while (plain < texts.size() && ParsePlainInteger(texts[plain], values[plain])) ++plain;
    integers_.resize(before + plain);
  }
  for (const std::string_view text : texts.subspan(plain)) {
    Key key;
    if (Status parsed = view_->source->codec().Parse(text, key); !parsed.ok()) {
      if (text.size() > kMaxKeyBytes) return parsed;
      if (guard_->options().reject_malformed_keys) malformed_.push_back(size());
      key.exact = false;  // Which no filter rejects.
    }
    keys_.push_back(std::move(key));
  }
  return {};
}

void Check::Advance() {
  const auto [evidence, view] = Observe();
  Verdict verdict = Decide(evidence, as_of_);
  AskFilter(*view);
  const bool lacks_some = size() > 0 && std::memchr(may_exist_.data(), 0, size()) != nullptr;
  if (lacks_some && verdict == Verdict::kAwaitFence) {
    if (HoldKeys(keys_, /*each=*/16)) return AwaitFence();
    verdict = Verdict::kPassOn;
  }

  guard_->tally().CountCheck(evidence, verdict, may_exist_, [this](size_t i) {
    return i < integers_.size() ? KeyCodec::FromUnsigned(integers_[i])
                                : keys_[i - integers_.size()];
  });
  if (lacks_some && verdict == Verdict::kPassOn) may_exist_.assign(size(), 1);
}

void Check::AskFilter(const View& view) {
  may_exist_.assign(size(), 1);
  // If the key column has changed since the keys were read, they may mean something else now.
  if (!view.generation || view.source != view_->source) return;
  if (!integers_.empty()) view.generation->MayContain(integers_, may_exist_.data());
  if (!keys_.empty()) view.generation->MayContain(keys_, may_exist_.data() + integers_.size());
  for (const size_t place : malformed_) may_exist_[place] = 0;
}

}  // namespace keysieve
