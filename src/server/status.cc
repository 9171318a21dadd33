#include "server/status.h"

#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>

namespace keysieve {
namespace {

namespace json = boost::json;

json::value OrNull(const std::optional<std::string>& text) {
  return text ? json::value(*text) : json::value();
}

json::object Describe(const Guard& guard) {
  const GuardStatus status = guard.status();
  json::array mirrors;
  for (const MirrorReport& mirror : status.mirrors) {
    mirrors.push_back(
        json::object{{"name", guard.options().mirrors[mirrors.size()].name},
                     {"state", MirrorReport::kStateNames[static_cast<size_t>(mirror.state)]},
                     {"builds", mirror.builds},
                     {"problem", OrNull(mirror.problem)}});
  }
  return {
      {"state", kTrustStateNames[static_cast<size_t>(status.state)]},
      {"reason", OrNull(status.reason)},
      {"generation", status.generation},
      {"keys", status.keys},
      {"capacity", status.capacity},
      {"filter_bytes", status.filter_bytes},
      {"filter_bypass", OrNull(status.filter_bypass)},
      {"predicted_false_positive_rate", status.predicted_rate},
      {"rebuild", json::object{{"running", status.rebuild.running},
                               {"waiting", status.rebuild.waiting},
                               {"scanned", status.rebuild.scanned},
                               {"expected", status.rebuild.expected},
                               {"failures", status.rebuild.failures},
                               {"last_error", OrNull(status.rebuild.last_error)}}},
      {"mirrors", std::move(mirrors)},
  };
}

}  // namespace

std::string StatusJson(const Service& service) {
  json::object guards;
  const auto catalog = service.catalog.Get();
  for (const auto& [name, guard] : catalog->guards) guards[name] = Describe(*guard);
  return json::serialize(json::object{{"guards", std::move(guards)}});
}

}  // namespace keysieve
