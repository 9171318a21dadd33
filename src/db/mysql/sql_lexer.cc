#include "db/mysql/sql_lexer.h"

#include <algorithm>

#include "base/text.h"

namespace keysieve::mysql {
namespace {

bool IsSpace(char c) { return static_cast<unsigned char>(c) <= ' '; }

bool IsWordByte(char c) {
  const auto byte = static_cast<unsigned char>(c);
  return byte >= 0x80 || std::isalnum(byte) != 0 || c == '_' || c == '$';
}

void RemoveThrough(std::string_view& text, std::string_view end, size_t from) {
  const size_t found = text.find(end, from);
  text.remove_prefix(found == std::string::npos ? text.size() : found + end.size());
}

}  // namespace

std::string TableName::Quoted() const { return Cat(Quote(schema, '`'), ".", Quote(table, '`')); }

bool SqlLexer::SkipSpaceOrComment() {
  if (rest_.empty()) return false;
  if (IsSpace(rest_[0])) {
    rest_.remove_prefix(1);
  } else if (rest_[0] == '#' ||
             (rest_.starts_with("--") && (rest_.size() == 2 || IsSpace(rest_[2])))) {
    RemoveThrough(rest_, "\n", 0);
  } else if (rest_.starts_with("/*!") || rest_.starts_with("/*M!")) {
    RemoveThrough(rest_, "!", 0);
    rest_.remove_prefix(std::min(rest_.find_first_not_of("0123456789"), rest_.size()));
    in_code_comment_ = true;
  } else if (rest_.starts_with("/*")) {
    RemoveThrough(rest_, "*/", 2);
  } else if (in_code_comment_ && rest_.starts_with("*/")) {
    rest_.remove_prefix(2);
    in_code_comment_ = false;
  } else {
    return false;
  }
  return true;
}

// Double quotes make a name under ANSI_QUOTES, so they are read as one.
void SqlLexer::ReadQuoted() {
  const char quote = rest_[0];
  size_t at = 1;
  for (; at < rest_.size(); ++at) {
    const bool has_next = at + 1 < rest_.size();
    if (rest_[at] == quote && !(has_next && rest_[at + 1] == quote)) break;
    if (rest_[at] == quote || (rest_[at] == '\\' && quote == '\'' && has_next)) ++at;
    text_ += rest_[at];
  }
  rest_.remove_prefix(std::min(at + 1, rest_.size()));
}

void SqlLexer::Advance() {
  while (SkipSpaceOrComment()) {
  }
  text_.clear();
  if (rest_.empty()) {
    kind_ = Kind::kEnd;
  } else if (rest_[0] == '`' || rest_[0] == '"' || rest_[0] == '\'') {
    kind_ = Kind::kQuoted;
    ReadQuoted();
  } else {
    kind_ = Kind::kBare;
    const size_t word = std::ranges::find_if_not(rest_, IsWordByte) - rest_.begin();
    text_ = rest_.substr(0, std::max<size_t>(word, 1));
    rest_.remove_prefix(text_.size());
  }
}

bool SqlLexer::Is(std::string_view word) const {
  return kind_ == Kind::kBare && EqualsIgnoringCase(text_, word);
}

bool SqlLexer::IsAnyOf(std::initializer_list<std::string_view> words) const {
  return std::ranges::any_of(words, [this](std::string_view word) { return Is(word); });
}

bool SqlLexer::Take(std::string_view word) {
  if (!Is(word)) return false;
  Advance();
  return true;
}

bool SqlLexer::SkipPast(std::string_view word) {
  while (!done() && !Is(word)) Advance();
  return Take(word);
}

std::string SqlLexer::TakeIdentifier() {
  std::string identifier = text_;
  Advance();
  return identifier;
}

TableName SqlLexer::TakeTableName(std::string_view default_schema) {
  Take(".");  // ".name" means a table of the default schema.
  std::string first = TakeIdentifier();
  if (!Take(".")) return {std::string(default_schema), std::move(first)};
  return {std::move(first), TakeIdentifier()};
}

}  // namespace keysieve::mysql
