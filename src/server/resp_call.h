#pragma once

#include <span>
#include <string>
#include <string_view>

#include "server/catalog.h"
#include "server/resp_batch.h"

namespace keysieve {

// What a connection's commands have set.
struct RespClient {
  uint64_t id = 0;
  std::string name;
  bool resp3 = false;
  bool authenticated = false;
  bool quit = false;
};

// One command, as its handler sees it. The handler must reply once, or end a command of the batch.
struct RespCall {
  const std::shared_ptr<const Catalog> catalog;
  RespClient& client;
  RespBatch& batch;
  Peer& peer;
  std::span<const std::string_view> arguments;  // After the command's name.

  // The batch's replies go first.
  RespWriter Reply() const {
    batch.Send(client.resp3);
    return {peer.Reply(), client.resp3};
  }

  // phpredis turns an error that starts with ERR into `false`, which reads as "absent". It throws
  // for other codes, so the errors of lookups have those.
  void Fail(std::string_view message) const { Reply().Fail(message); }
};

struct RespCommand {
  static constexpr size_t kMany = SIZE_MAX;

  std::string_view name;
  size_t least_arguments;
  size_t most_arguments;
  void (*handler)(const RespCall&);
};

// GET, BF.EXISTS and their kin.
std::span<const RespCommand> GuardCommands();
// What clients send around those.
std::span<const RespCommand> ConnectionCommands();

// The start of a client's text, in quotes, for an error.
inline std::string Excerpt(std::string_view text) { return Cat("'", text.substr(0, 100), "'"); }

}  // namespace keysieve
