#pragma once

#include "guard/source.h"
#include "key/text_rule.h"

namespace keysieve {

// Stands in for a table that cannot be opened yet, so that its guard can start with the others.
// Every key is well-formed and inexact, so checks pass it, and every read fails with the cause.
class UnopenedSource final : public Source {
 public:
  explicit UnopenedSource(Error why) : why_(std::move(why)) {}

  const KeyCodec& codec() const override { return codec_; }
  const std::string& schema() const override { return why_.message; }
  const std::string& origin() const override { return why_.message; }
  const Error* unreadable() const override { return &why_; }
  Result<ReadResult> Read(std::span<const Key> /*keys*/) override { return why_; }
  Result<uint64_t> CountRows(const std::stop_token& /*stop*/) override { return why_; }
  Result<uint64_t> Scan(const KeyVisitor& /*visit*/, const std::stop_token& /*stop*/) override {
    return why_;
  }

 private:
  const Error why_;
  const KeyCodec codec_{TextRule{.order = TextRule::Order::kUnknown}};
};

}  // namespace keysieve
