#include <mutex>

#include "filter/blocked_kernels.h"
#include "filter/kinds.h"

namespace keysieve {
namespace {

class BlockedFilter final : public Filter {
 public:
  BlockedFilter(const FilterShape& shape, uint64_t seed, Pages pages, CpuPath path)
      : Filter(shape, seed),
        pages_(std::move(pages)),
        lines_{pages_.words(), shape.bits / kLineBits, seed},
        kernel_(KernelFor(path)) {}

  size_t Add(std::span<const uint64_t> keys) override {
    const std::lock_guard lock(writer_);
    return kernel_.add(lines_, keys.data(), keys.size());
  }

  bool MayContain(uint64_t key) const override { return kernel_.probe_one(lines_, key); }

  void MayContain(std::span<const uint64_t> keys, uint8_t* answers) const override {
    kernel_.probe(lines_, keys.data(), keys.size(), answers);
  }

  std::span<const uint64_t> words() const override {
    return {lines_.words, lines_.count * kLineWords};
  }

 private:
  Pages pages_;
  const Lines lines_;
  const BlockedKernel kernel_;
  std::mutex writer_;  // A line is read, changed and stored whole: two writers would lose keys.
};

}  // namespace

std::unique_ptr<Filter> NewBlockedFilter(const FilterShape& shape, uint64_t seed, Pages pages,
                                         CpuPath path) {
  return std::make_unique<BlockedFilter>(shape, seed, std::move(pages), path);
}

}  // namespace keysieve
