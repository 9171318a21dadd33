#include "filter/filter.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <vector>

#include "filter/kinds.h"

namespace keysieve {

Result<std::unique_ptr<Filter>> Filter::Create(const FilterShape& shape, uint64_t seed,
                                               CpuPath path) {
  KS_ASSIGN(Pages pages, Pages::Allocate(shape.bytes()));
  return Over(std::move(pages), shape, seed, path);
}

std::unique_ptr<Filter> Filter::Over(Pages pages, const FilterShape& shape, uint64_t seed,
                                     CpuPath path) {
  if (shape.kind == FilterKind::kBlocked) {
    return NewBlockedFilter(std::move(pages), shape, seed, path);
  }
  return NewScatteredFilter(std::move(pages), shape, seed);
}

void Filter::Merge(const Filter& other) {
  // In pieces, so that the writers of neither filter wait for long.
  std::vector<uint64_t> theirs;
  for (size_t first = 0; first < words().size(); first += theirs.size()) {
    theirs.resize(std::min<size_t>(32'768, words().size() - first));
    other.CopyWords(first, theirs);
    const MutexLock lock(writer_);
    for (size_t i = 0; i < theirs.size(); ++i) {
      uint64_t& word = pages_.words()[first + i];
      std::atomic_ref(word).store(Union(word, theirs[i]), std::memory_order_relaxed);
    }
  }
}

double Filter::Fill() const {
  const MutexLock lock(writer_);
  uint64_t used = 0;
  for (const uint64_t word : words()) used += std::popcount(Used(word));
  return std::min(1.0, static_cast<double>(used) / static_cast<double>(shape_.bits));
}

void Filter::CopyWords(size_t first, std::span<uint64_t> out) const {
  const MutexLock lock(writer_);
  std::ranges::copy(words().subspan(first, out.size()), out.begin());
}

}  // namespace keysieve
