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
                               {"scanned", status.rebuild.scanned},
                               {"expected", status.rebuild.expected},
                               {"failures", status.rebuild.failures},
                               {"last_error", OrNull(status.rebuild.last_error)}}},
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
