#include "server/catalog.h"

namespace keysieve {
namespace {

ServedGuard* Find(const GuardMap& map, std::string_view name) {
  const auto found = map.find(name);
  return found == map.end() ? nullptr : found->second.get();
}

}  // namespace

Catalog::Catalog(GuardMap by_name, Tokens required, std::string prefix,
                 std::vector<ServedDatabase> used)
    : guards(std::move(by_name)),
      tokens(std::move(required)),
      key_prefix(std::move(prefix)),
      databases(std::move(used)),
      filters(guards) {
  for (const auto& [name, served] : guards) {
    for (const std::string& alias : served->guard->options().aliases) filters[alias] = served;
    routes.Add(*served);
    tables.Add(*served->guard);
  }
}

ServedGuard* Catalog::FindFilter(std::string_view name) const {
  ServedGuard* guard =
      name.starts_with(key_prefix) ? Find(filters, name.substr(key_prefix.size())) : nullptr;
  return guard != nullptr ? guard : Find(filters, name);
}

ServedGuard* Catalog::FindRow(std::string_view& name) const {
  for (const size_t start : {name.starts_with(key_prefix) ? key_prefix.size() : 0, size_t{0}}) {
    const size_t colon = name.find(':', start);
    if (colon == std::string::npos) continue;
    if (ServedGuard* guard = Find(guards, name.substr(start, colon - start))) {
      name.remove_prefix(colon + 1);
      return guard;
    }
  }
  return nullptr;
}

}  // namespace keysieve
