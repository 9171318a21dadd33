// The input is a guard's `where`.

#include <algorithm>

#include "base/text.h"
#include "db/condition.h"
#include "target.h"

namespace keysieve {
namespace {

// Outside its quotes, the SQL must have nothing that ends a statement or starts a comment.
void RequireHarmless(std::string_view sql, char name_quote) {
  std::string bare;
  char open = 0;
  for (const char c : sql) {
    Require(c != '\\' && c != '\0');
    if (open == 0 && (c == '\'' || c == name_quote)) {
      open = c;
    } else if (open == 0) {
      bare += c;
    } else if (c == open) {
      open = 0;
    }
  }
  Require(open == 0 && bare.find_first_of(";#/*@$?\"`") == std::string::npos);
  Require(bare.find("--") == std::string::npos);
  Require(std::ranges::count(bare, '(') == std::ranges::count(bare, ')'));
}

void Check(std::string_view text) {
  const auto condition = Condition::Parse(text);
  if (!condition.ok() || condition->pieces.empty()) return;
  for (const char quote : {'"', '`'}) {
    const std::string sql = condition->Sql(quote);
    RequireHarmless(sql, quote);
    // What the database gets is the condition that was checked.
    const std::string_view inside = std::string_view(sql).substr(1, sql.size() - 2);
    if (inside.size() > 4096) continue;
    const auto again = Condition::Parse(inside);
    Require(again.ok() && again->Sql(quote) == sql);
  }
}

}  // namespace
}  // namespace keysieve

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  keysieve::Check(keysieve::AsText(data, size));
  return 0;
}
