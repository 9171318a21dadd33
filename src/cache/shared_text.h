#pragma once

#include <atomic>
#include <cstdint>
#include <new>
#include <string_view>
#include <utility>

namespace keysieve {

// A row or a message that never changes, and that the cache and any number of replies can hold at
// once. Its bytes may lie inside a cache entry, which then lasts for as long as they are needed.
class SharedText {
 public:
  // The start of a block from `operator new`, which has the text somewhere after it.
  struct Owner {
    void Release() {
      if (references.fetch_sub(1, std::memory_order_acq_rel) == 1) ::operator delete(this);
    }

    std::atomic<uint32_t> references{1};
    uint32_t size = 0;  // Of the text.
  };

  SharedText() = default;
  explicit SharedText(std::string_view text)
      : owner_(new(::operator new(sizeof(Owner) + text.size()))
                   Owner{.size = static_cast<uint32_t>(text.size())}),
        data_(reinterpret_cast<char*>(owner_ + 1)) {
    text.copy(reinterpret_cast<char*>(owner_ + 1), text.size());
  }
  SharedText(Owner* owner, const char* data) : owner_(owner), data_(data) {
    if (owner_ != nullptr) owner_->references.fetch_add(1, std::memory_order_relaxed);
  }
  SharedText(const SharedText& other) : SharedText(other.owner_, other.data_) {}
  SharedText(SharedText&& other) noexcept
      : owner_(std::exchange(other.owner_, nullptr)), data_(other.data_) {}
  SharedText& operator=(SharedText other) noexcept {
    std::swap(owner_, other.owner_);
    data_ = other.data_;
    return *this;
  }
  ~SharedText() {
    if (owner_ != nullptr) owner_->Release();
  }

  std::string_view operator*() const { return {data_, size()}; }
  size_t size() const { return owner_ == nullptr ? 0 : owner_->size; }

 private:
  Owner* owner_ = nullptr;
  const char* data_ = nullptr;
};

}  // namespace keysieve
