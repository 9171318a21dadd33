#include "server/resp_batch.h"

#include <algorithm>
#include <utility>

#include "guard/check.h"
#include "guard/lookup.h"

namespace keysieve {
namespace {

using Form = RespBatch::Form;

constexpr size_t kBytesAroundARow = 16;

bool IsCheck(Form form) { return form == Form::kMaybe || form == Form::kMaybes; }

// Commands of one kind can share a request.
Form KindOf(Form form) {
  return IsCheck(form) ? Form::kMaybe : form == Form::kRows ? Form::kRow : form;
}

// None for a check.
std::span<const Answer> AnswersOf(const Request& request) {
  const auto* lookup = dynamic_cast<const Lookup*>(&request);
  return lookup == nullptr ? std::span<const Answer>() : lookup->answers();
}

// Walks the answers of several lookups as one list.
class Cursor {
 public:
  Cursor(const Requests& requests, size_t request, size_t index)
      : next_(requests.data() + request) {
    if (request < requests.size()) rest_ = AnswersOf(**next_++).subspan(index);
  }

  const Answer& Next() {
    while (rest_.empty()) rest_ = AnswersOf(**next_++);
    return *std::exchange(rest_, rest_.subspan(1)).begin();
  }
  // Of the last answer's guard.
  Tally& tally() const { return next_[-1]->tally(); }

 private:
  const std::shared_ptr<Request>* next_;
  std::span<const Answer> rest_;
};

size_t RowBytes(const Requests& requests) {
  size_t bytes = 0;
  for (const auto& request : requests) {
    for (const Answer& answer : AnswersOf(*request)) bytes += answer.text.size();
  }
  return bytes;
}

}  // namespace

Status RespBatch::AddKeys(const std::shared_ptr<const Catalog>& catalog, const ServedGuard& served,
                          std::span<const std::string_view> keys) {
  constexpr size_t kUsualPipeline = 32;
  const Form kind = KindOf(next_.form);
  if (requests_.empty() || &requests_.back()->guard() != served.guard.get() || kind != last_kind_) {
    if (IsCheck(kind)) {
      requests_.push_back(
          std::make_shared<Check>(Hold(catalog, served), peer_.executor(), peer_.buffer_share));
    } else {
      const auto wanted = kind == Form::kRow ? Lookup::Kind::kRows : Lookup::Kind::kExistence;
      requests_.push_back(std::make_shared<Lookup>(Hold(catalog, served), peer_.executor(), wanted,
                                                   peer_.buffer_share));
      requests_.back()->LeaveUncounted();
    }
    last_kind_ = kind;
    requests_.back()->Reserve(keys.size());
  } else if (keys_ == 1) {
    requests_.back()->Reserve(kUsualPipeline);
    commands_.reserve(kUsualPipeline);
  }
  if (next_.keys == 0) {
    next_.request = static_cast<uint32_t>(requests_.size() - 1);
    next_.index = static_cast<uint32_t>(requests_.back()->size());
  }
  next_.keys += static_cast<uint32_t>(keys.size());
  keys_ += keys.size();
  return requests_.back()->AddKeys(keys);
}

void RespBatch::End(uint32_t already_counted) {
  next_.already_counted = already_counted;
  commands_.push_back(next_);
}

void RespBatch::Write(RespWriter out, const Command& command, const Requests& requests,
                      Peer& peer) {
  if (IsCheck(command.form)) {
    if (command.form == Form::kMaybes) out.Array(command.keys);
    const auto& check = static_cast<const Check&>(*requests[command.request]);
    return out.Booleans(check.may_exist().subspan(command.index, command.keys));
  }
  Cursor answers(requests, command.request, command.index);
  size_t found = command.already_counted;
  size_t bytes = 0;
  std::optional<Answer> failure;
  Cursor preview = answers;
  for (size_t i = 0; i < command.keys && !failure; ++i) {
    const Answer& answer = preview.Next();
    if (answer.outcome == Outcome::kUnavailable) failure = answer;
    if (answer.outcome != Outcome::kFound) continue;
    ++found;
    bytes += answer.text.size();
  }
  const bool has_rows = command.form != Form::kRowCount;
  if (!failure && has_rows)
    failure = MakeRoomForRows(peer, out.out(), bytes, kBytesAroundARow * command.keys);
  if (!failure && command.form == Form::kRows) out.Array(command.keys);
  for (size_t i = 0; i < command.keys; ++i) {
    const Answer& answer = answers.Next();
    failure ? answers.tally().CountFailure(*failure, 1) : answers.tally().CountLookup({&answer, 1});
    if (failure || !has_rows) continue;
    answer.outcome == Outcome::kFound ? out.Bulk(*answer.text) : out.Nil();
  }
  if (failure)
    return out.Fail(Cat(failure->over_share ? "LIMIT " : "UNAVAILABLE ", *failure->text));
  if (!has_rows) out.Integer(found);
}

void RespBatch::Send(bool resp3) {
  constexpr size_t kWrittenAtOnce = 256 << 10;
  Requests requests = std::exchange(requests_, {});
  const size_t keys = std::exchange(keys_, 0);
  if (commands_.empty()) return;
  const Requests waiting = StartAll(requests);
  const bool only_checks = std::ranges::all_of(commands_, IsCheck, &Command::form);
  if (waiting.empty() && (only_checks || RowBytes(requests) < kWrittenAtOnce)) {
    const RespWriter out(peer_.Reply(), resp3);
    for (const Command& command : commands_) Write(out, command, requests, peer_);
    return commands_.clear();
  }

  struct Sent {
    Requests requests;
    std::vector<Command> commands;
  };
  const auto sent = std::make_shared<const Sent>(Sent{std::move(requests), std::move(commands_)});
  commands_.clear();
  // Rows can be large, so each command's are written only when the client has read those before.
  const size_t step = only_checks ? sent->commands.size() : 1;
  std::vector<std::function<void(ReplyWriter)>> places;
  for (size_t i = 0; i < sent->commands.size(); i += step) {
    places.push_back(peer_.Defer(only_checks ? keys : sent->commands[i].keys));
  }
  WhenAllDone(waiting, [places = std::move(places), sent, step, resp3, &peer = peer_] {
    for (size_t i = 0; i < places.size(); ++i) {
      places[i](
          [sent, commands = std::span(sent->commands).subspan(i, step), resp3, &peer](auto& out) {
            for (const Command& command : commands)
              Write({out, resp3}, command, sent->requests, peer);
          });
    }
  });
}

}  // namespace keysieve
