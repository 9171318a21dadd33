#pragma once

#include <atomic>
#include <cstddef>
#include <string_view>

// listen.max_buffered: one bound on the memory of all clients' requests and replies. Connections
// count their buffers here, and requests their keys and rows.
namespace keysieve {

inline constexpr std::string_view kOverMaxBuffered =
    "clients' requests and unsent replies have reached the limit of listen.max_buffered";

struct BufferLimit {
  const size_t limit;
  std::atomic<size_t> used{0};
};

// One client's share. Its first kFree bytes do not count, so that a small request is never refused
// and writes nothing that other cores write. Thread-safe.
class BufferShare {
 public:
  static constexpr size_t kFree = 8 << 10;

  explicit BufferShare(BufferLimit& all) : all_(all) {}

  // Counts the bytes in any case. Returns false if they took the clients past the limit.
  bool Hold(size_t bytes) {
    const size_t before = held_.fetch_add(bytes);
    const size_t more = Counted(before + bytes) - Counted(before);
    return more == 0 || (all_.used += more) <= all_.limit;
  }

  // Counts them only if they fit.
  bool TryHold(size_t bytes) {
    if (Hold(bytes)) return true;
    Release(bytes);
    return false;
  }

  void Release(size_t bytes) {
    const size_t before = held_.fetch_sub(bytes);
    if (const size_t less = Counted(before) - Counted(before - bytes); less > 0) all_.used -= less;
  }

  // Whether this client takes part of a limit that is nearly used up.
  bool under_pressure() const { return held_ > kFree && all_.used > all_.limit - all_.limit / 8; }

  // Of the rows that its lookups have read from the table, for the limit on one connection.
  std::atomic<size_t> read_bytes{0};
  // The row that was counted last, while it still is: many replies in a row may share it.
  std::atomic<const void*> last_row{nullptr};

 private:
  static size_t Counted(size_t held) { return held == 0 ? 0 : (held - 1) / kFree * kFree; }

  BufferLimit& all_;
  std::atomic<size_t> held_{0};
};

}  // namespace keysieve
