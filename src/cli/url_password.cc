#include "cli/url_password.h"

#include "base/text.h"

namespace keysieve {

std::string WithoutPassword(std::string_view text) {
  const size_t slashes = text.find("://");
  const size_t at = text.rfind('@');
  if (slashes == std::string_view::npos || at == std::string_view::npos) return std::string(text);
  const size_t user_end = text.find_first_of(":/", slashes + 3);
  if (user_end > at || text[user_end] != ':') return std::string(text);
  return Cat(text.substr(0, user_end), text.substr(at));
}

}  // namespace keysieve
