#include "cli/commands.h"

#include <algorithm>
#include <boost/json/parse.hpp>
#include <thread>

#include "attack/http_client.h"
#include "base/text.h"
#include "cli/nodes.h"
#include "tool/progress_bar.h"

namespace keysieve {
namespace {

namespace json = boost::json;
using namespace std::chrono_literals;

Result<json::object> Call(HttpClient& client, std::string_view method, std::string_view target,
                          std::string_view request = "") {
  client.Send(method, target, request);
  KS_ASSIGN(const HttpResponse response, client.Receive());
  json::error_code error;
  json::value body = json::parse(response.body, error);
  if (body.is_object() && response.status < 300) return std::move(body.get_object());
  if (body.is_object() && body.get_object()["error"].is_string()) {
    return Error{std::string(body.at("error").get_string())};
  }
  return Error{
      Cat("what answered (HTTP ", response.status, ") is not keysieve; check listen.http")};
}

Result<json::object> StatusOf(HttpClient& client) {
  KS_ASSIGN(json::object status, Call(client, "GET", "/v1/status"));
  if (!status["guards"].is_object())
    return Error{"what answered is not keysieve; check listen.http"};
  return status;
}

Result<json::object> Guards(HttpClient& client) {
  KS_ASSIGN(json::object status, StatusOf(client));
  return std::move(status["guards"].get_object());
}

Status RequireGuard(HttpClient& client, const std::string& guard) {
  KS_ASSIGN(const json::object guards, Guards(client));
  if (guards.contains(guard)) return {};
  return Error{Cat("unknown guard ", Quote(guard, '"'), "; keysieve status lists the guards")};
}

uint64_t Count(const json::value& object, std::string_view name) {
  return object.at(name).to_number<uint64_t>();
}

std::string Text(const json::value& object, std::string_view name) {
  const json::string* text = object.at(name).if_string();
  return text == nullptr ? "" : std::string(*text);
}

std::string NotesOn(const json::value& guard) {
  const json::value& rebuild = guard.at("rebuild");
  std::vector<std::string> notes;
  const auto note = [&notes](std::string_view label, const std::string& text) {
    if (!text.empty()) notes.push_back(Cat(label, text));
  };
  // An older daemon has no such field.
  if (const auto* shards = guard.as_object().if_contains("shards");
      shards != nullptr && shards->is_object()) {
    const uint64_t untrusted = Count(*shards, "untrusted");
    note(FormatCount(Count(*shards, "count")),
         Cat(" shards", untrusted == 0 ? "" : Cat(", ", FormatCount(untrusted), " not trusted")));
    for (const auto& database : shards->at("by_database").as_object()) {
      if (database.value() == 0) note("none in database ", database.key());
    }
  }
  note("", Text(guard, "reason"));
  if (const auto* gate = guard.as_object().if_contains("gate");
      gate != nullptr && gate->is_object() && gate->at("flood").as_bool()) {
    const json::array& clients = gate->at("clients").as_array();
    note("flood", clients.empty() ? " at the gate" : ", from " + Text(clients[0], "client"));
  }
  if (guard.at("shadow").as_bool())
    note("shadow mode; would have rejected ", FormatCount(Count(guard, "would_reject")));
  if (const uint64_t misses = Count(guard.at("audit"), "misses"))
    note("audit misses: ", FormatCount(misses));
  if (const json::value* settings = guard.as_object().if_contains("settings")) {
    if (settings->at("has_feed") == false) note("", R"(feed = "none")");
    if (settings->at("has_filter") == false) note("", "no filter");
    if (settings->at("has_audit") == false) note("", "no audit");
  }
  note("filter bypassed: ", Text(guard, "filter_bypass"));
  if (guard.as_object().contains("row_error"))
    note("cannot serve rows: ", Text(guard, "row_error"));
  if (Text(rebuild, "last_error") != Text(guard, "reason"))
    note("last build failed: ", Text(rebuild, "last_error"));
  if (rebuild.at("waiting").as_bool()) {
    note("", "waiting for another scan to end");
  } else if (rebuild.at("running").as_bool()) {
    note("building: ", FormatCount(Count(rebuild, "scanned")) + " keys");
  }
  for (const json::value& mirror : guard.at("mirrors").as_array()) {
    const std::string problem = Text(mirror, "problem");
    note(Cat("mirror ", Text(mirror, "name"), ": "),
         problem.empty() ? Text(mirror, "state") : problem);
  }
  return Printable(Join(notes, "; "));
}

Status PrintStatus(HttpClient& client, NodeOutput& output) {
  KS_ASSIGN(json::object status, StatusOf(client));
  if (const json::string* error = status["reload_error"].if_string())
    output.warnings << "The last reload was refused: " << Printable(*error) << '\n';
  const json::object& guards = status["guards"].get_object();
  std::vector<std::array<std::string, 6>> rows = {
      {"GUARD", "STATE", "GENERATION", "KEYS", "FILTER", "NOTES"}};
  for (const auto& entry : guards) {
    const json::value& guard = entry.value();
    rows.push_back({entry.key(), Text(guard, "state"), Cat(Count(guard, "generation")),
                    FormatCount(Count(guard, "keys")), FormatBytes(Count(guard, "filter_bytes")),
                    NotesOn(guard)});
  }
  std::array<size_t, 6> widths{};
  for (const auto& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  for (const auto& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i)
      line.append(row[i]).append(widths[i] + 2 - row[i].size(), ' ');
    output.results << Trim(line) << '\n';
  }
  if (const json::array* uncovered = status["uncovered"].if_array();
      uncovered != nullptr && !uncovered->empty()) {
    output.results << "\nFlooded statements that no guard covers:\n";
    for (const json::value& each : *uncovered)
      output.results << Printable(Text(each, "statement")) << "\n  "
                     << Printable(Text(each, "reason")) << '\n';
  }
  return {};
}

Status PrintReady(HttpClient& client, NodeOutput& output) {
  KS_TRY(Call(client, "GET", "/readyz"));
  output.results << "ready\n";
  return {};
}

Status SwitchShadow(const std::string& guard, bool on, HttpClient& client, NodeOutput& output) {
  KS_TRY(Call(client, "PUT", "/v1/shadow/" + guard,
              on ? R"({"shadow":true})" : R"({"shadow":false})"));
  output.results << guard
                 << (on ? ": shadow mode is on, so no key is denied without asking the database"
                        : ": shadow mode is off")
                 << ". A restart goes back to the config's setting.\n";
  return {};
}

Status SwitchShadows(const std::optional<std::string>& guard, bool on, HttpClient& client,
                     NodeOutput& output) {
  if (guard) {
    KS_TRY(RequireGuard(client, *guard));
    return SwitchShadow(*guard, on, client, output);
  }
  KS_ASSIGN(const json::object guards, Guards(client));
  for (const auto& each : guards) KS_TRY(SwitchShadow(each.key(), on, client, output));
  return {};
}

Status AwaitRebuild(const std::string& guard, HttpClient& client, NodeOutput& output) {
  KS_TRY(RequireGuard(client, guard));
  json::object guards;
  KS_TRY(Call(client, "POST", "/v1/rebuild/" + guard));
  for (const ProgressBar bar("Rebuilding " + guard);; std::this_thread::sleep_for(50ms)) {
    KS_ASSIGN(guards, Guards(client));
    if (!guards.contains(guard)) return Error{"a reload has removed the guard"};
    const json::value& rebuild = guards.at(guard).at("rebuild");
    if (!rebuild.at("running").as_bool()) break;
    bar.Show(Count(rebuild, "scanned"), Count(rebuild, "expected"));
  }
  const json::value& built = guards.at(guard);
  if (const std::string error = Text(built.at("rebuild"), "last_error"); !error.empty()) {
    return Error{Cat("the build failed, and the daemon will retry it: ", error)};
  }
  output.results << guard << ": generation " << Count(built, "generation") << ", "
                 << FormatCount(Count(built, "keys")) << " keys, "
                 << FormatBytes(Count(built, "filter_bytes")) << '\n';
  return {};
}

}  // namespace

bool IsRunning(const std::string& config_file) {
  const auto ask = [](HttpClient& client, NodeOutput&) { return StatusOf(client).status(); };
  return OnEachNode({config_file}, Pace::kAtOnce, ask).ok();
}

Status ShowStatus(const Daemons& daemons) {
  return OnEachNode(daemons, Pace::kAtOnce, PrintStatus);
}

Status CheckReady(const Daemons& daemons) { return OnEachNode(daemons, Pace::kAtOnce, PrintReady); }

Status SetShadow(const Daemons& daemons, const std::optional<std::string>& guard, bool on) {
  return OnEachNode(daemons, Pace::kAtOnce, std::bind_front(SwitchShadows, guard, on));
}

// The database gets one scan at a time.
Status Rebuild(const Daemons& daemons, const std::string& guard) {
  return OnEachNode(daemons, Pace::kInTurn, std::bind_front(AwaitRebuild, guard));
}

}  // namespace keysieve
