#pragma once

#include "guard/request.h"

namespace keysieve {

// Answers "absent" or "maybe" from the filter and the cached nulls, and never waits for the table.
// /v1/check, the gate and BF.EXISTS make these.
class Check final : public Request {
 public:
  using Request::Request;

  void Reserve(size_t keys) override;
  // Fails only for a key that is too long.
  Status AddKeys(std::span<const std::string_view> texts) override;
  size_t size() const override { return integers_.size() + keys_.size(); }
  // In shadow mode it then waits for the fence all the same, so that overruled() can be trusted.
  void Rehearse() { rehearses_ = true; }
  // The status then shows none of its keys.
  void KeepKeysSecret() { listed_ = false; }

  // A 0 for each key that is absent and a 1 for each other, in the order of the keys.
  std::span<const uint8_t> may_exist() const { return may_exist_; }
  // After Rehearse(), how many keys pass only because of shadow mode.
  size_t overruled() const { return overruled_; }
  // Whether each key is absent, or would be but for shadow mode.
  bool LacksAll() const;

 private:
  void Advance() override;
  void AskFilter(const View& view);
  void AskNulls(const View& view);
  void NoteRepeats();
  // Calls visit(places) with the keys that still may exist, and that a null could stand for.
  template <typename Visit>
  void ForEachPassing(const Visit& visit) const;
  Key KeyAt(size_t place) const;
  std::string_view IdAt(size_t place) const;
  bool takes_integers() const { return keys_.empty() && view_->source->codec().is_integer(); }

  std::vector<uint64_t> integers_;  // The first keys, for as long as they are plain integers.
  std::vector<Key> keys_;           // The rest.
  std::vector<size_t> malformed_;   // The places of those that the guard rejects as such.
  std::vector<uint8_t> may_exist_;
  size_t overruled_ = 0;
  bool rehearses_ = false;
  bool listed_ = true;
};

}  // namespace keysieve
