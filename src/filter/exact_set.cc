#include "filter/exact_set.h"

#include <algorithm>
#include <array>
#include <bit>
#include <boost/unordered/unordered_flat_map.hpp>
#include <functional>

#include "base/hash.h"
#include "base/random.h"
#include "filter/bitmap_kernels.h"
#include "filter/mix.h"
#include "key/key.h"

namespace keysieve {
namespace {

constexpr uint64_t kPageWords = 1024;
constexpr uint64_t kPageKeys = 64 * kPageWords;
constexpr uint64_t kWordNumbers = uint64_t{1} << 58;
constexpr size_t kWordsWorthAPage = 192;  // In slots, that many take as much.
constexpr size_t kKeysWorthAKernel = 16;
constexpr size_t kLeastSlots = 16;
constexpr size_t kSlotBytes = 16;
constexpr size_t kListingBytes = 32;

// A word is written while others read it.
template <typename Word>
Word Load(const Word& word, std::memory_order order = std::memory_order_relaxed) {
  return std::atomic_ref(const_cast<Word&>(word)).load(order);
}

template <typename Word>
void Store(Word& word, Word value, std::memory_order order = std::memory_order_relaxed) {
  std::atomic_ref(word).store(value, order);
}

uint64_t IndexBytes(size_t pages, size_t slots) {
  return pages * (8 * kPageWords + kListingBytes) + (std::bit_ceil(pages) + slots) * kSlotBytes;
}

}  // namespace

// Where each word of the bitmap is: in a page, or loose in a hash table. Bits and loose words are
// added in place. Anything else makes a new index, and readers finish with the one that they have.
struct ExactSet::Index {
  // Finds the pages of a dense range without a hash or a branch.
  struct Shortcut {
    // Twice the page's number, plus 1 if keys that are not in that page may come here too.
    uint64_t tag = ~uint64_t{1};
    const uint64_t* words = &kNoBits;
  };
  static constexpr uint64_t kNoBits = 0;

  Shortcut& ShortcutFor(uint64_t page) { return shortcuts[page & (shortcuts.size() - 1)]; }

  // The word's slot, or the empty one where it would go.
  size_t SlotOf(uint64_t number) const {
    for (size_t slot = Mix(number ^ salt);; ++slot) {
      const Loose& word = loose[slot &= loose.size() - 1];
      if (Load(word.bits, std::memory_order_acquire) == 0 || word.number == number) return slot;
    }
  }

  uint64_t WordAt(uint64_t number) const {
    const auto page = pages.find(number / kPageWords);
    if (page != pages.end()) return Load(page->second[number % kPageWords]);
    const Loose& word = loose[SlotOf(number)];
    const uint64_t bits = Load(word.bits, std::memory_order_acquire);
    return bits != 0 && word.number == number ? bits : 0;  // Another may have just taken the slot.
  }

  // Answers the keys at position(0) to position(count - 1), wherever their words are.
  template <typename Position>
  void ProbeByShortcuts(const uint64_t* keys, size_t count, uint8_t* answers,
                        Position position) const {
    const Shortcut* const table = shortcuts.data();
    const uint64_t mask = shortcuts.size() - 1;
    // Each word is fetched well before it is read, so that the waits for memory overlap.
    constexpr size_t kAhead = 64;
    std::array<const uint64_t*, kAhead> words;  // Null where the shortcut cannot tell.
    const auto fetch = [&](size_t i) {
      const uint64_t key = keys[position(i)];
      const uint64_t page = key / kPageKeys;
      const Shortcut& shortcut = table[page & mask];
      const uint64_t tag = Load(shortcut.tag);
      // A branch would be mispredicted where some keys are out of range.
      const std::array choices{(tag & 1) != 0 ? nullptr : &kNoBits, shortcut.words};
      const size_t hit = tag / 2 == page ? 1 : 0;
      words[i % kAhead] = choices[hit] + (key / 64 % kPageWords & -hit);
      __builtin_prefetch(words[i % kAhead], 0, 2);
    };
    for (size_t i = 0; i < std::min(kAhead, count); ++i) fetch(i);
    for (size_t i = 0; i < count; ++i) {
      const uint64_t* const word = words[i % kAhead];
      if (i + kAhead < count) fetch(i + kAhead);
      const uint64_t key = keys[position(i)];
      answers[position(i)] = (word != nullptr ? Load(*word) : WordAt(key / 64)) >> key % 64 & 1;
    }
  }

  // `count` is a multiple of kBitmapGroup. Inlined, this would slow the lookup of a single key.
  [[gnu::noinline]] void ProbeByKernel(BitmapKernel kernel, const uint64_t* keys, size_t count,
                                       uint8_t* answers) const {
    const Bounds now = {Load(bounds.lowest), Load(bounds.highest)};
    std::array<uint16_t, kMostBitmapKeys> unanswered;
    for (size_t at = 0; at < count; at += kMostBitmapKeys) {
      const size_t left = kernel(bitmap, now, keys + at, std::min(kMostBitmapKeys, count - at),
                                 answers + at, unanswered.data());
      ProbeByShortcuts(keys + at, left, answers + at,
                       [&unanswered](size_t i) { return unanswered[i]; });
    }
  }

  // The longest stretch of pages that follow each other both in number and in memory.
  Bitmap LongestStretch() const {
    const auto lies_at = [this](uint64_t page, const uint64_t* start) {
      const auto found = pages.find(page);
      return found != pages.end() && found->second == start;
    };
    Bitmap longest;
    for (const auto& [page, start] : pages) {
      const auto before = pages.find(page - 1);
      if (before != pages.end() && before->second + kPageWords == start) continue;
      uint64_t count = 1;
      while (lies_at(page + count, start + count * kPageWords)) ++count;
      if (count * kPageKeys > longest.bits) longest = {start, page * kPageKeys, count * kPageKeys};
    }
    return longest;
  }

  // Widens the bounds to take in a page or a word.
  void Cover(uint64_t first, uint64_t keys) {
    const auto lowest = static_cast<int64_t>(first);
    const auto highest = static_cast<int64_t>(first + keys - 1);
    if (lowest < bounds.lowest) Store(bounds.lowest, lowest);
    if (highest > bounds.highest) Store(bounds.highest, highest);
  }

  // Returns the bits that the word had before. There must be room.
  uint64_t Set(uint64_t number, uint64_t bits) {
    if (const auto page = pages.find(number / kPageWords); page != pages.end()) {
      uint64_t& word = page->second[number % kPageWords];
      const uint64_t before = word;
      Store(word, before | bits);
      return before;
    }
    Loose& word = loose[SlotOf(number)];
    const uint64_t before = word.bits;
    if (before == 0) {
      word.number = number;
      ++loose_count;
      Cover(64 * number, 64);
      uint64_t& tag = ShortcutFor(number / kPageWords).tag;
      Store(tag, tag | 1);
    }
    Store(word.bits, before | bits, std::memory_order_release);
    return before;
  }

  bool full() const { return loose_count >= loose.size() / 4 * 3; }

  std::vector<Loose> LooseWords() const {
    std::vector<Loose> words;
    for (const Loose& word : loose) {
      const uint64_t bits = Load(word.bits, std::memory_order_acquire);
      if (bits != 0) words.push_back({word.number, bits});
    }
    return words;
  }

  boost::unordered_flat_map<uint64_t, uint64_t*> pages;
  Bitmap bitmap;  // Empty unless it has half of the pages.
  Bounds bounds = {INT64_MAX, INT64_MIN};
  std::vector<Shortcut> shortcuts;
  std::vector<Loose> loose;  // A slot without bits is empty.
  size_t loose_count = 0;
  const uint64_t salt = RandomSeed();
};

ExactSet::ExactSet(uint64_t seed, uint64_t expected, CpuPath path)
    : seed_(seed), expected_(expected), path_(path) {
  const MutexLock lock(writer_);
  Arrange(std::make_shared<Index>(), {});
}

uint64_t ExactSet::DenseBytes(uint64_t keys) {
  const uint64_t words = keys / 64 + 1;
  if (words < kWordsWorthAPage) {
    return IndexBytes(0, std::bit_ceil(std::max<size_t>(kLeastSlots, words * 4 / 3 + 1)));
  }
  const size_t pages = keys / kPageKeys + 1;
  return IndexBytes(pages, std::bit_ceil(std::max(kLeastSlots, pages)));
}

bool ExactSet::MayContain(uint64_t key) const {
  uint8_t answer = 0;
  MayContain({&key, 1}, &answer);
  return answer != 0;
}

void ExactSet::MayContain(std::span<const uint64_t> keys, uint8_t* answers) const {
  const auto index = published_.Get();
  size_t done = 0;
  if (keys.size() >= kKeysWorthAKernel && index->bitmap.bits != 0) {
    if (const BitmapKernel kernel = BitmapKernelFor(path_)) {
      done = keys.size() - keys.size() % kBitmapGroup;
      index->ProbeByKernel(kernel, keys.data(), done, answers);
    }
  }
  index->ProbeByShortcuts(keys.data() + done, keys.size() - done, answers + done, std::identity());
}

uint64_t ExactSet::Digest(std::string_view text) const {
  Key key;
  if (!KeyCodec(KeyType::kInteger).Parse(text, key).ok()) return Hash(text, seed_);
  const auto small = KeyCodec::ToSigned(key);
  return small ? static_cast<uint64_t>(*small) : Hash(key.id, seed_);
}

size_t ExactSet::LockAndInsert(std::span<const uint64_t> keys, uint8_t* fresh) {
  const MutexLock lock(writer_);
  size_t added = 0;
  for (const uint64_t key : keys) {
    if (index_->full()) {
      Arrange(std::make_shared<Index>(Index{.pages = index_->pages}), index_->LooseWords());
    }
    const uint64_t bit = uint64_t{1} << key % 64;
    const bool is_new = (index_->Set(key / 64, bit) & bit) == 0;
    added += is_new ? 1 : 0;
    if (fresh != nullptr) *fresh++ = is_new ? 1 : 0;
  }
  count_ += added;
  return added;
}

void ExactSet::Arrange(std::shared_ptr<Index> next, std::vector<Loose> words) {
  std::ranges::sort(words, {}, &Loose::number);
  size_t left = 0;
  for (auto first = words.begin(), end = first; first != words.end(); first = end) {
    const uint64_t page = first->number / kPageWords;
    end = std::find_if(first, words.end(),
                       [page](const Loose& word) { return word.number / kPageWords != page; });
    if (next->pages.contains(page)) continue;
    const auto count = static_cast<size_t>(end - first);
    if (count >= kWordsWorthAPage) {
      next->pages.emplace(page, NewPage(next->pages.size()));
    } else {
      left += count;
    }
  }
  // With many pages, many words gather before the index is copied again.
  next->loose.resize(std::bit_ceil(std::max({kLeastSlots, left * 3 / 2, next->pages.size()})));
  next->shortcuts.resize(std::bit_ceil(next->pages.size()));
  for (const auto& [page, start] : next->pages) {
    Index::Shortcut& shortcut = next->ShortcutFor(page);
    shortcut = {2 * page + (shortcut.words == &Index::kNoBits ? 0 : 1), start};
    next->Cover(page * kPageKeys, kPageKeys);
  }
  // A key outside the bitmap is looked up twice, so a small one would cost more than it saves.
  const Bitmap stretch = next->LongestStretch();
  if (2 * stretch.bits >= next->pages.size() * kPageKeys) next->bitmap = stretch;
  for (const Loose& word : words) next->Set(word.number, word.bits);
  bytes_ = IndexBytes(next->pages.size(), next->loose.size());
  index_ = std::move(next);
  published_.Set(index_);
}

uint64_t* ExactSet::NewPage(size_t pages_so_far) {
  if (unused_.empty()) {
    const size_t words = kPageWords * (1 + (slabs_.empty() ? expected_ / kPageKeys : 0) +
                                       std::min<size_t>(pages_so_far / 4, 255));
    auto slab = Pages::Allocate(8 * words);
    if (!slab.ok()) throw std::bad_alloc();
    unused_ = {slabs_.emplace_back(std::move(*slab)).words(), words};
  }
  return std::exchange(unused_, unused_.subspan(kPageWords)).data();
}

std::vector<uint64_t> ExactSet::Runs() const {
  const auto index = published_.Get();
  std::vector<Loose> loose = index->LooseWords();
  std::ranges::sort(loose, {}, &Loose::number);
  std::vector<std::pair<uint64_t, uint64_t*>> pages(index->pages.begin(), index->pages.end());
  std::ranges::sort(pages);
  std::vector<uint64_t> runs;
  runs.reserve(pages.size() * (2 + kPageWords) + 3 * loose.size());
  for (const auto& [page, words] : pages) {
    runs.insert(runs.end(), {page * kPageWords, kPageWords});
    for (const uint64_t& word : std::span(words, kPageWords)) runs.push_back(Load(word));
  }
  for (const Loose& word : loose) runs.insert(runs.end(), {word.number, 1, word.bits});
  return runs;
}

std::unique_ptr<ExactSet> ExactSet::FromRuns(std::span<const uint64_t> runs, uint64_t seed) {
  auto set = std::make_unique<ExactSet>(seed, 64 * runs.size());
  const MutexLock lock(set->writer_);
  auto index = std::make_shared<Index>();
  std::vector<Loose> loose;
  uint64_t count = 0;
  while (!runs.empty()) {
    if (runs.size() < 3 || runs[0] >= kWordNumbers || runs[1] > runs.size() - 2) return nullptr;
    const auto words = runs.subspan(2, runs[1]);
    if (words.size() == kPageWords && runs[0] % kPageWords == 0) {
      uint64_t* const page = set->NewPage(index->pages.size());
      if (!index->pages.emplace(runs[0] / kPageWords, page).second) return nullptr;
      std::ranges::copy(words, page);
    } else if (words.size() == 1 && words[0] != 0) {
      loose.push_back({runs[0], words[0]});
    } else {
      return nullptr;
    }
    for (const uint64_t word : words) count += std::popcount(word);
    runs = runs.subspan(2 + words.size());
  }
  set->count_ = count;
  set->Arrange(std::move(index), std::move(loose));
  return set;
}

void ExactSet::CopyTo(DigestSet& other) const {
  const auto index = published_.Get();
  std::vector<uint64_t> keys;
  const auto copy = [&](uint64_t number, uint64_t bits) {
    for (; bits != 0; bits &= bits - 1) keys.push_back(64 * number + std::countr_zero(bits));
    if (keys.size() < 4096) return;
    other.Add(keys);
    keys.clear();
  };
  for (const auto& [page, words] : index->pages) {
    for (size_t i = 0; i < kPageWords; ++i) copy(page * kPageWords + i, Load(words[i]));
  }
  for (const Loose& word : index->LooseWords()) copy(word.number, word.bits);
  other.Add(keys);
}

}  // namespace keysieve
