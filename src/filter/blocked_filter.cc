#include "filter/blocked_kernels.h"
#include "filter/kinds.h"

namespace keysieve {
namespace {

class BlockedFilter final : public Filter {
 public:
  BlockedFilter(Pages pages, const FilterShape& shape, uint64_t seed, CpuPath path)
      : Filter(std::move(pages), shape, seed),
        lines_{pages_.words(), shape.bits / kLineBits, seed},
        kernel_(KernelFor(path)) {}

  bool MayContain(uint64_t key) const override { return kernel_.probe_one(lines_, key); }
  void MayContain(std::span<const uint64_t> keys, uint8_t* answers) const override {
    kernel_.probe(lines_, keys.data(), keys.size(), answers);
  }

 private:
  size_t Insert(std::span<const uint64_t> keys, uint8_t* fresh) override {
    return kernel_.add(lines_, keys.data(), keys.size(), fresh);
  }

  const Lines lines_;
  const BlockedKernel kernel_;
};

}  // namespace

std::unique_ptr<Filter> NewBlockedFilter(Pages pages, const FilterShape& shape, uint64_t seed,
                                         CpuPath path) {
  return std::make_unique<BlockedFilter>(std::move(pages), shape, seed, path);
}

}  // namespace keysieve
