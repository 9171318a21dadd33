#include <array>

#include "server/resp_call.h"

namespace keysieve {
namespace {

using Form = RespBatch::Form;

// These four reply with an error if they return null or false.

ServedGuard* FilterOf(const RespCall& call) {
  ServedGuard* served = call.catalog->FindFilter(call.arguments[0]);
  if (served == nullptr) {
    call.Fail(Cat("NOGUARD no guard has the name or alias ", Excerpt(call.arguments[0]),
                  "; add it to a guard's aliases, or set listen.key_prefix"));
  }
  return served;
}

ServedGuard* RowOf(const RespCall& call, std::string_view& name) {
  ServedGuard* served = call.catalog->FindRow(name);
  if (served == nullptr) {
    call.Fail(Cat("NOGUARD ", Excerpt(name), " is not GUARD:KEY for any guard; if the client adds",
                  " a prefix, set listen.key_prefix"));
  }
  return served;
}

bool WellFormed(const RespCall& call, const Status& status) {
  if (!status.ok()) call.Fail("BADKEY " + status.error().message);
  return status.ok();
}

// Of the command's keys, which are `all`.
bool AddKeys(const RespCall& call, const ServedGuard& served,
             std::span<const std::string_view> keys, size_t all) {
  const Status added = call.batch.AddKeys(call.catalog, served, keys);
  if (!added.ok()) served.guard->tally().CountMalformed(all);
  return WellFormed(call, added);
}

template <Form kForm>
void Exists(const RespCall& call) {
  ServedGuard* served = FilterOf(call);
  if (served == nullptr) return;
  call.batch.Begin(kForm);
  if (AddKeys(call, *served, call.arguments.subspan(1), call.arguments.size() - 1))
    call.batch.End();
}

template <Form kForm>
void Get(const RespCall& call) {
  uint32_t filters = 0;
  call.batch.Begin(kForm);
  for (std::string_view name : call.arguments) {
    // Applications ask whether their filter exists before they fill it.
    if (kForm == Form::kRowCount && call.catalog->FindFilter(name) != nullptr) {
      ++filters;
      continue;
    }
    ServedGuard* served = RowOf(call, name);
    if (served == nullptr || !AddKeys(call, *served, {&name, 1}, call.arguments.size())) return;
  }
  call.batch.End(filters);
}

void Delete(const RespCall& call) {
  call.batch.Send(call.client.resp3);  // Earlier lookups come first.
  size_t dropped = 0;
  for (std::string_view name : call.arguments) {
    if (const auto* filter = call.catalog->FindFilter(name)) {
      return call.Fail(
          Cat("REFUSED keysieve keeps this filter fresh; to build it anew, run: "
              "keysieve rebuild ",
              filter->guard->options().name));
    }
    ServedGuard* served = RowOf(call, name);
    if (served == nullptr) return;
    const Result<bool> was_cached = served->guard->Evict(name);
    if (!WellFormed(call, was_cached.status())) return;
    dropped += *was_cached ? 1 : 0;
  }
  call.Reply().Integer(dropped);
}

void Announce(const RespCall& call, std::span<const std::string_view> keys, bool as_array) {
  ServedGuard* served = FilterOf(call);
  if (served == nullptr) return;
  call.batch.Send(call.client.resp3);  // Earlier checks come first.
  auto known = served->Announce(keys);
  if (!WellFormed(call, known.status())) return;
  RespWriter out = call.Reply();
  if (as_array) out.Array(known->size());
  for (uint8_t& value : *known) value ^= 1;  // The reply says whether each was new.
  out.Booleans(*known);
}

template <bool kAsArray>
void Add(const RespCall& call) {
  Announce(call, call.arguments.subspan(1), kAsArray);
}

// Its options are for making a filter, which exists already.
void Insert(const RespCall& call) {
  for (auto rest = call.arguments.subspan(1); rest.size() > 1;) {
    const std::string option = Lower(rest[0]);
    if (option == "items") {
      if (rest.size() - 1 <= kMaxKeysPerRequest) return Announce(call, rest.subspan(1), true);
      return call.Fail("LIMIT a command is over the limit of 10,000 keys");
    }
    const bool has_value = option == "capacity" || option == "error" || option == "expansion";
    if (!has_value && option != "nocreate" && option != "nonscaling") {
      return call.Fail(Cat("ERR unknown option ", Excerpt(rest[0]), "; the keys follow ITEMS"));
    }
    rest = rest.subspan(has_value ? 2 : 1);
  }
  call.Fail("ERR BF.INSERT needs ITEMS, followed by the keys");
}

void Reserve(const RespCall& call) {
  if (FilterOf(call) != nullptr) call.Fail("ERR item exists");
}

void Cardinality(const RespCall& call) {
  if (ServedGuard* served = FilterOf(call)) call.Reply().Integer(served->guard->status().keys);
}

void Info(const RespCall& call) {
  struct Field {
    std::string_view selector;
    std::string_view label;
    std::optional<uint64_t> value;
  };
  ServedGuard* served = FilterOf(call);
  if (served == nullptr) return;
  const GuardStatus status = served->guard->status();
  std::vector<Field> fields = {{"CAPACITY", "Capacity", status.capacity},
                               {"SIZE", "Size", status.filter_bytes},
                               {"FILTERS", "Number of filters", 1},
                               {"ITEMS", "Number of items inserted", status.keys},
                               {"EXPANSION", "Expansion rate"}};  // It is rebuilt, not stacked.
  const bool selected = call.arguments.size() > 1;
  std::erase_if(fields, [&](const Field& field) {
    return selected && !EqualsIgnoringCase(field.selector, call.arguments[1]);
  });
  if (fields.empty()) return call.Fail("ERR Invalid information value");
  RespWriter out = call.Reply();
  const bool labelled = !selected || out.resp3();
  labelled ? out.Map(fields.size()) : out.Array(1);
  for (const Field& field : fields) {
    if (labelled) out.Simple(field.label);
    field.value ? out.Integer(*field.value) : out.Nil();
  }
}

constexpr std::array kCommands = std::to_array<RespCommand>({
    {"BF.EXISTS", 2, 2, Exists<Form::kMaybe>},
    {"GET", 1, 1, Get<Form::kRow>},
    {"BF.MEXISTS", 2, 1 + kMaxKeysPerRequest, Exists<Form::kMaybes>},
    {"MGET", 1, kMaxKeysPerRequest, Get<Form::kRows>},
    {"EXISTS", 1, kMaxKeysPerRequest, Get<Form::kRowCount>},
    {"DEL", 1, kMaxKeysPerRequest, Delete},
    {"BF.ADD", 2, 2, Add<false>},
    {"BF.MADD", 2, 1 + kMaxKeysPerRequest, Add<true>},
    {"BF.INSERT", 3, 10 + kMaxKeysPerRequest, Insert},
    {"BF.RESERVE", 3, 6, Reserve},
    {"BF.CARD", 1, 1, Cardinality},
    {"BF.INFO", 1, 2, Info},
});

}  // namespace

std::span<const RespCommand> GuardCommands() { return kCommands; }

}  // namespace keysieve
