#include "net/reply_queue.h"

namespace keysieve {
namespace {

constexpr size_t kHighWaterBytes = 256 << 10;
constexpr size_t kMaxWeight = 4096;

}  // namespace

std::string& ReplyQueue::Next() {
  ++count_;
  return slots_.empty() ? out_ : slots_.back().following;
}

ReplyQueue::Ticket ReplyQueue::Reserve(size_t weight) {
  ++count_;
  if (!slots_.empty()) following_bytes_ += slots_.back().following.size();
  weight_ += weight;
  slots_.push_back({weight});
  return first_ticket_ + slots_.size() - 1;
}

void ReplyQueue::Fulfil(Ticket ticket, ReplyWriter writer) {
  slots_[ticket - first_ticket_].writer = std::move(writer);
}

std::string_view ReplyQueue::Sendable() {
  while (!slots_.empty() && slots_.front().writer && out_.size() < kHighWaterBytes) {
    const Slot& slot = slots_.front();
    slot.writer(out_);
    out_ += slot.following;
    weight_ -= slot.weight;
    if (slots_.size() > 1) following_bytes_ -= slot.following.size();
    slots_.pop_front();
    ++first_ticket_;
  }
  return std::string_view(out_).substr(sent_);
}

void ReplyQueue::Sent(size_t bytes) {
  sent_ += bytes;
  if (sent_ < out_.size()) return;
  sent_ = 0;
  out_.clear();
  if (out_.capacity() > kHighWaterBytes) out_.shrink_to_fit();
}

size_t ReplyQueue::FollowingBytes() const {
  return following_bytes_ + (slots_.empty() ? 0 : slots_.back().following.size());
}

bool ReplyQueue::full() const {
  return weight_ >= kMaxWeight || out_.size() + FollowingBytes() >= kHighWaterBytes;
}

size_t ReplyQueue::bytes() const {
  constexpr size_t kOfASlot = 1024;  // With a small request.
  return (out_.empty() ? out_.capacity() : out_.size()) + FollowingBytes() +
         kOfASlot * slots_.size();
}

}  // namespace keysieve
