#include "guard/sift.h"

#include <algorithm>

namespace keysieve {

Seems Sift(Guard& guard, const std::string& text, TimePoint now) {
  const auto view = guard.trust().view();
  if (!view->generation) return Seems::kPresent;
  const Generation& generation = *view->generation;
  Key key;
  if (!view->source->codec().Parse(text, key).ok())
    return guard.options().reject_malformed_keys ? Seems::kAbsent : Seems::kPresent;
  if (!key.exact)
    return generation.keys() != nullptr && !generation.bypassed() ? Seems::kUnreadable
                                                                  : Seems::kPresent;
  uint8_t in_filter = 1;
  generation.MayContain(std::span<const Key>(&key, 1), &in_filter);
  const bool has_null = in_filter != 0 && !key.overlong && guard.repeats() != nullptr &&
                        view->caches->HasNull(key.id, now);
  return in_filter == 0 || has_null ? Seems::kAbsent : Seems::kPresent;
}

bool NarrowToPresent(Guard& guard, std::vector<std::string>& keys) {
  const TimePoint now = guard.context().clock.Now();
  const auto present = std::ranges::find_if(
      keys, [&](const std::string& key) { return Sift(guard, key, now) != Seems::kAbsent; });
  if (present == keys.end()) return false;
  keys = {*present};
  return true;
}

}  // namespace keysieve
