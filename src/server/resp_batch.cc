#include "server/resp_batch.h"

#include <algorithm>
#include <utility>

namespace keysieve {
namespace {

using Form = RespBatch::Form;

bool IsCheck(Form form) { return form == Form::kMaybe || form == Form::kMaybes; }

Lookup::Kind KindOf(Form form) {
  if (IsCheck(form)) return Lookup::Kind::kCheck;
  return form == Form::kRowCount ? Lookup::Kind::kExistence : Lookup::Kind::kRows;
}

// Walks the answers of several lookups as one list.
class Cursor {
 public:
  Cursor(const Lookups& lookups, size_t lookup, size_t index) : next_(lookups.data() + lookup) {
    if (lookup < lookups.size()) rest_ = (*next_++)->answers().subspan(index);
  }

  const Answer& Next() {
    while (rest_.empty()) rest_ = (*next_++)->answers();
    return *std::exchange(rest_, rest_.subspan(1)).begin();
  }

 private:
  const std::shared_ptr<Lookup>* next_;
  std::span<const Answer> rest_;
};

size_t RowBytes(const Lookups& lookups) {
  size_t bytes = 0;
  for (const auto& lookup : lookups) {
    for (const Answer& answer : lookup->answers()) bytes += answer.text ? answer.text->size() : 0;
  }
  return bytes;
}

}  // namespace

Status RespBatch::AddKeys(const std::shared_ptr<Guard>& guard,
                          std::span<const std::string_view> keys) {
  constexpr size_t kUsualPipeline = 32;
  const Lookup::Kind kind = KindOf(next_.form);
  if (lookups_.empty() || &lookups_.back()->guard() != guard.get() || kind != last_kind_) {
    lookups_.push_back(std::make_shared<Lookup>(guard, kind, peer_.executor(), peer_.allowance));
    last_kind_ = kind;
    lookups_.back()->Reserve(keys.size());
  } else if (keys_ == 1) {
    lookups_.back()->Reserve(kUsualPipeline);
    commands_.reserve(kUsualPipeline);
  }
  if (next_.keys == 0) {
    next_.lookup = static_cast<uint32_t>(lookups_.size() - 1);
    next_.index = static_cast<uint32_t>(lookups_.back()->size());
  }
  next_.keys += static_cast<uint32_t>(keys.size());
  keys_ += keys.size();
  return lookups_.back()->AddKeys(keys);
}

void RespBatch::End(uint32_t already_counted) {
  next_.already_counted = already_counted;
  commands_.push_back(next_);
}

void RespBatch::Write(RespWriter out, const Command& command, const Lookups& lookups) {
  if (IsCheck(command.form)) {
    if (command.form == Form::kMaybes) out.Array(command.keys);
    return out.Booleans(lookups[command.lookup]->may_exist().subspan(command.index, command.keys));
  }
  Cursor answers(lookups, command.lookup, command.index);
  size_t found = command.already_counted;
  size_t bytes = 0;
  Cursor preview = answers;
  for (size_t i = 0; i < command.keys; ++i) {
    const Answer& answer = preview.Next();
    if (answer.outcome == Outcome::kUnavailable) {
      return out.Fail(Cat(answer.over_allowance ? "LIMIT " : "UNAVAILABLE ", *answer.text));
    }
    if (answer.outcome != Outcome::kFound) continue;
    ++found;
    bytes += answer.text ? answer.text->size() : 0;
  }
  if (command.form == Form::kRowCount) return out.Integer(found);
  if (bytes > kMaxReplyBytes) return out.Fail(Cat("LIMIT ", kRowsOverLimit));
  if (command.form == Form::kRows) out.Array(command.keys);
  for (size_t i = 0; i < command.keys; ++i) {
    const Answer& answer = answers.Next();
    answer.outcome == Outcome::kFound ? out.Bulk(*answer.text) : out.Nil();
  }
}

void RespBatch::Send(bool resp3) {
  constexpr size_t kWrittenAtOnce = 256 << 10;
  Lookups lookups = std::exchange(lookups_, {});
  const size_t keys = std::exchange(keys_, 0);
  if (commands_.empty()) return;
  Lookups waiting = lookups;
  StartAll(waiting);
  const bool only_checks = std::ranges::all_of(commands_, IsCheck, &Command::form);
  if (waiting.empty() && (only_checks || RowBytes(lookups) < kWrittenAtOnce)) {
    const RespWriter out(peer_.Reply(), resp3);
    for (const Command& command : commands_) Write(out, command, lookups);
    return commands_.clear();
  }

  struct Sent {
    Lookups lookups;
    std::vector<Command> commands;
  };
  const auto sent = std::make_shared<const Sent>(Sent{std::move(lookups), std::move(commands_)});
  commands_.clear();
  // Rows can be large, so each command's are written only when the client has read those before.
  const size_t step = only_checks ? sent->commands.size() : 1;
  std::vector<std::function<void(ReplyWriter)>> places;
  for (size_t i = 0; i < sent->commands.size(); i += step) {
    places.push_back(peer_.Defer(only_checks ? keys : sent->commands[i].keys));
  }
  WhenAllDone(waiting, [places = std::move(places), sent, step, resp3] {
    for (size_t i = 0; i < places.size(); ++i) {
      places[i]([sent, commands = std::span(sent->commands).subspan(i, step), resp3](auto& out) {
        for (const Command& command : commands) Write({out, resp3}, command, sent->lookups);
      });
    }
  });
}

}  // namespace keysieve
