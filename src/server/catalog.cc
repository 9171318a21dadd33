#include "server/catalog.h"

namespace keysieve {
namespace {

const std::shared_ptr<Guard>* Find(const GuardMap& map, std::string_view name) {
  const auto found = map.find(name);
  return found == map.end() ? nullptr : &found->second;
}

}  // namespace

Catalog::Catalog(GuardMap by_name, Tokens required, std::string prefix)
    : guards(std::move(by_name)),
      tokens(std::move(required)),
      key_prefix(std::move(prefix)),
      filters(guards) {
  for (const auto& [name, guard] : guards) {
    for (const std::string& alias : guard->options().aliases) filters[alias] = guard;
    for (const std::string& route : guard->options().routes) {
      routes.push_back({*PathPattern::Parse(route), guard});
    }
  }
}

const std::shared_ptr<Guard>* Catalog::FindFilter(std::string_view name) const {
  const auto* guard =
      name.starts_with(key_prefix) ? Find(filters, name.substr(key_prefix.size())) : nullptr;
  return guard != nullptr ? guard : Find(filters, name);
}

const std::shared_ptr<Guard>* Catalog::FindRow(std::string_view& name) const {
  for (const size_t start : {name.starts_with(key_prefix) ? key_prefix.size() : 0, size_t{0}}) {
    const size_t colon = name.find(':', start);
    if (colon == std::string::npos) continue;
    if (const auto* guard = Find(guards, name.substr(start, colon - start))) {
      name.remove_prefix(colon + 1);
      return guard;
    }
  }
  return nullptr;
}

}  // namespace keysieve
