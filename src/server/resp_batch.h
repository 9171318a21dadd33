#pragma once

#include <vector>

#include "protocol/resp_writer.h"
#include "server/catalog.h"
#include "server/reply_when_done.h"

namespace keysieve {

// The requests of consecutive commands, which go through the filter in one call and share a fence.
class RespBatch {
 public:
  enum class Form { kRow, kRows, kRowCount, kMaybe, kMaybes };

  explicit RespBatch(Peer& peer) : peer_(peer) {}

  // A command is its keys, and then End(). Keys that are not followed by it get no reply.
  void Begin(Form form) { next_ = {form}; }
  Status AddKeys(const std::shared_ptr<const Catalog>& catalog, const ServedGuard& served,
                 std::span<const std::string_view> keys);
  void End(uint32_t already_counted = 0);

  size_t keys() const { return keys_; }
  size_t spare_bytes() const { return commands_.capacity() * sizeof(Command); }
  void FreeSpare() { commands_.shrink_to_fit(); }

  // Starts the requests, and gives the peer the replies or keeps their places. Leaves the batch
  // empty.
  void Send(bool resp3);

 private:
  struct Command {
    Form form;
    // Where its keys start.
    uint32_t request = 0;
    uint32_t index = 0;
    uint32_t keys = 0;
    uint32_t already_counted = 0;
  };

  static void Write(RespWriter out, const Command& command, const Requests& requests, Peer& peer);

  Peer& peer_;
  Requests requests_;
  Form last_kind_ = Form::kMaybe;
  std::vector<Command> commands_;
  Command next_{};
  size_t keys_ = 0;
};

}  // namespace keysieve
