#include "guard/check.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "key/plain_integer.h"

namespace keysieve {

static_assert(std::endian::native == std::endian::little, "an integer's bytes are its id");

constexpr size_t kPlacesAtOnce = 256;

void Check::Reserve(size_t keys) {
  takes_integers() ? integers_.reserve(keys) : keys_.reserve(keys);
}

Status Check::AddKeys(std::span<const std::string_view> texts) {
  size_t plain = 0;
  if (takes_integers()) {
    for (uint64_t value = 0; plain < texts.size() && ParsePlainInteger(texts[plain], value);
         ++plain) {
      integers_.push_back(uint64_t{value});
    }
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

bool Check::LacksAll() const { return std::ranges::count(may_exist_, 0) + overruled_ == size(); }

void Check::Advance() {
  const auto [evidence, view] = Observe();
  Evidence rehearsed = evidence;
  rehearsed.shadow &= !rehearses_;
  Verdict verdict = Decide(rehearsed, as_of_);
  // If the key column has changed since the keys were read, they may mean something else now.
  const bool comparable = view->generation != nullptr && view->source == view_->source;
  const bool learns = comparable && guard_->repeats() != nullptr;
  may_exist_.assign(size(), 1);
  if (comparable) AskFilter(*view);
  if (learns) AskNulls(*view);
  const bool lacks_some = size() > 0 && std::memchr(may_exist_.data(), 0, size()) != nullptr;
  if (lacks_some && verdict == Verdict::kAwaitFence) {
    if (HoldKeys(keys_, /*each=*/16)) return AwaitFence();
    verdict = Verdict::kPassOn;
  }
  if (evidence.shadow) {
    overruled_ = verdict == Verdict::kAbsent ? std::ranges::count(may_exist_, 0) : 0;
    verdict = Verdict::kPassOn;
  }

  if (learns && evidence.trusted()) NoteRepeats();
  const size_t lacking = tally().SampleCheck(
      evidence, verdict, may_exist_, [this](size_t i) { return KeyAt(i); }, listed_);
  if (counts_) tally().CountCheck(evidence, verdict, size(), lacking);
  if (lacks_some && verdict == Verdict::kPassOn) may_exist_.assign(size(), 1);
}

void Check::AskFilter(const View& view) {
  if (!integers_.empty()) view.generation->MayContain(integers_, may_exist_.data());
  if (!keys_.empty()) view.generation->MayContain(keys_, may_exist_.data() + integers_.size());
  for (const size_t place : malformed_) may_exist_[place] = 0;
}

// The places are gathered first, since a branch on each answer would be mispredicted often.
template <typename Visit>
void Check::ForEachPassing(const Visit& visit) const {
  std::array<size_t, kPlacesAtOnce> places;
  const uint8_t* const passes = may_exist_.data();
  const size_t integers = integers_.size();
  for (size_t next = 0; next < size();) {
    const size_t end = std::min(size(), next + places.size());
    size_t count = 0;
#pragma GCC unroll 4
    for (const size_t last = std::min(end, integers); next < last; ++next) {
      places[count] = next;
      count += passes[next];
    }
    for (; next < end; ++next) {
      const Key& key = keys_[next - integers];
      places[count] = next;
      count += key.exact && !key.overlong ? passes[next] : 0;
    }
    visit(std::span(places).first(count));
  }
}

void Check::AskNulls(const View& view) {
  if (guard_->context().memory.nulls.bytes() == 0) return;
  ForEachPassing([&](std::span<const size_t> places) {
    for (const size_t place : places) {
      if (view.caches->HasNull(IdAt(place), arrival_)) may_exist_[place] = 0;
    }
  });
}

void Check::NoteRepeats() {
  Repeats& repeats = *guard_->repeats();
  ForEachPassing([&](std::span<const size_t> places) {
    std::array<uint64_t, kPlacesAtOnce> marks;
    for (size_t i = 0; i < places.size(); ++i) marks[i] = repeats.Mark(IdAt(places[i]));
    for (size_t i = 0; i < places.size(); ++i) {
      if (repeats.Note(marks[i])) repeats.Offer(KeyAt(places[i]));
    }
  });
}

inline std::string_view Check::IdAt(size_t place) const {
  if (place >= integers_.size()) return keys_[place - integers_.size()].id;
  return {reinterpret_cast<const char*>(&integers_[place]), 8};
}

Key Check::KeyAt(size_t place) const {
  return place < integers_.size() ? KeyCodec::FromUnsigned(integers_[place])
                                  : keys_[place - integers_.size()];
}

}  // namespace keysieve
