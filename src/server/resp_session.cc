#include "server/catalog.h"

#include <atomic>

#include "protocol/resp_parser.h"
#include "server/resp_call.h"

namespace keysieve {
namespace {

using Words = std::span<const std::string_view>;

constexpr RespLimits kBeforeAuthentication{64 << 10, 10'016, 64 << 10};
// After this many, the connection gets its turn to write, and to hold back a client that does not
// read.
constexpr size_t kKeysPerBatch = 1024;
constexpr size_t kCommandsPerTurn = 1024;

const RespCommand* FindCommand(std::string_view name) {
  for (const auto commands : {GuardCommands(), ConnectionCommands()}) {
    for (const RespCommand& command : commands) {
      if (command.name == name || EqualsIgnoringCase(command.name, name)) return &command;
    }
  }
  return nullptr;
}

// The commands between MULTI and EXEC. They count as one request for the limits.
struct Transaction {
  std::vector<std::pair<const RespCommand*, std::vector<std::string>>> commands;
  size_t bytes = 0;
  size_t keys = 0;
  std::string refusal;  // The first.
};

class RespSession final : public Session {
 public:
  RespSession(const Service& service, Peer& peer) : service_(service), peer_(peer), batch_(peer) {
    static std::atomic<uint64_t> sessions{0};
    client_.id = ++sessions;
  }

  size_t Consume(std::string_view input) override {
    RespCall call{service_.catalog.Get(), client_, batch_, peer_};
    client_.authenticated |= call.catalog->tokens.user.empty();
    size_t used = 0;
    for (size_t i = 0; i < kCommandsPerTurn && used < input.size() && !client_.quit; ++i) {
      const auto event = parser_.Parse(
          input.substr(used), client_.authenticated ? RespLimits() : kBeforeAuthentication);
      if (event == RespParser::Event::kNone) break;
      if (event != RespParser::Event::kCommand) {
        const bool limit = event == RespParser::Event::kOverLimit;
        call.Fail(Cat(limit ? "LIMIT " : "ERR Protocol error: ", parser_.error(),
                      limit && !client_.authenticated ? " before AUTH" : ""));
        client_.quit = true;
        break;
      }
      used += parser_.used();
      if (!parser_.words().empty()) Handle(call, parser_.words());
      if (batch_.keys() == 0 || batch_.keys() >= kKeysPerBatch) break;
    }
    batch_.Send(client_.resp3);
    if (client_.quit) peer_.Finish();
    return used;
  }

  size_t held_bytes() const override { return transaction_ ? transaction_->bytes : 0; }

  size_t spare_bytes() const override { return parser_.spare_bytes() + batch_.spare_bytes(); }
  void FreeSpare() override {
    parser_.FreeSpare();
    batch_.FreeSpare();
  }

  void Refuse(std::string_view reason) override {
    RespWriter(peer_.Reply(), client_.resp3).Fail(Cat("UNAVAILABLE ", reason));
  }

 private:
  void Handle(RespCall& call, Words words) {
    const RespCommand* command = FindCommand(words[0]);
    call.arguments = words.subspan(1);
    const auto is = [&](std::string_view name) { return EqualsIgnoringCase(words[0], name); };
    if (command == nullptr && (is("POST") || is("Host:"))) {
      // A web page can make a browser send this, with commands in the body.
      call.Fail("ERR this port speaks the Redis protocol; HTTP is on listen.http");
      client_.quit = true;
    } else if (!client_.authenticated && !is("AUTH") && !is("HELLO") && !is("QUIT")) {
      call.Fail("NOAUTH send listen.token as the password");
    } else if (command == nullptr && (is("MULTI") || is("EXEC") || is("DISCARD"))) {
      Transact(call, is("MULTI"), is("EXEC"));
    } else if (command == nullptr) {
      Reject(call,
             Cat("ERR unknown command ", Excerpt(words[0]), "; keysieve is not a full Redis"));
    } else if (call.arguments.size() < command->least_arguments ||
               call.arguments.size() > command->most_arguments) {
      Reject(call, call.arguments.size() > kMaxKeysPerRequest
                       ? "LIMIT a command is over the limit of 10,000 keys"
                       : Cat("ERR wrong number of arguments for ", Excerpt(Lower(words[0]))));
    } else if (transaction_ && !is("QUIT")) {
      Queue(call, *command);
    } else {
      command->handler(call);
    }
  }

  void Reject(const RespCall& call, const std::string& message) {
    call.Fail(message);
    if (transaction_ && transaction_->refusal.empty()) transaction_ = {.refusal = message};
  }

  void Queue(const RespCall& call, const RespCommand& command) {
    constexpr size_t kBytesOfAWord = 64;
    if (Transaction& transaction = *transaction_; transaction.refusal.empty()) {
      const size_t names = command.name.starts_with("BF.") ? 1 : 0;
      transaction.keys += std::max<size_t>(call.arguments.size() - names, 1);
      transaction.bytes += parser_.used() + kBytesOfAWord * parser_.words().size();
      if (transaction.keys > kMaxKeysPerRequest || transaction.bytes > RespLimits().command_bytes) {
        return Reject(call, "LIMIT a transaction is over the limit of 10,000 keys or 8 MiB");
      }
      transaction.commands.emplace_back(
          &command, std::vector<std::string>(call.arguments.begin(), call.arguments.end()));
    }
    call.Reply().Simple("QUEUED");
  }

  // Clients wrap pipelines in transactions. The commands run in order, but are not isolated.
  void Transact(RespCall& call, bool begin, bool execute) {
    if (begin == transaction_.has_value()) {
      return call.Fail(begin ? "ERR MULTI calls can not be nested" : "ERR there was no MULTI");
    }
    const auto ended = std::exchange(transaction_, std::nullopt);
    if (begin) transaction_ = Transaction();
    if (!execute) return call.Reply().Simple("OK");
    if (!ended->refusal.empty()) return call.Fail("EXECABORT " + ended->refusal);
    call.Reply().Array(ended->commands.size());
    for (const auto& [command, arguments] : ended->commands) {
      const std::vector<std::string_view> views(arguments.begin(), arguments.end());
      call.arguments = views;
      command->handler(call);
    }
  }

  const Service& service_;
  Peer& peer_;
  RespParser parser_;
  RespClient client_;
  RespBatch batch_;
  std::optional<Transaction> transaction_;
};

}  // namespace

std::unique_ptr<Session> NewRespSession(const Service& service, Peer& peer) {
  return std::make_unique<RespSession>(service, peer);
}

}  // namespace keysieve
