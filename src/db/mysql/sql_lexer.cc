#include "db/mysql/sql_lexer.h"

#include <algorithm>

#include "base/text.h"

namespace keysieve::mysql {
namespace {

// Bits of sql_mode.
constexpr uint64_t kAnsiQuotes = 1 << 2;
constexpr uint64_t kMssql = 1 << 10;
constexpr uint64_t kNoBackslashEscapes = 1 << 20;

constexpr size_t kMaxNameBytes = 512;

// In big5, gbk, gb18030, sjis and cp932: whether `byte` starts a character of two.
bool IsFirstOfTwo(unsigned collation, uint8_t byte) {
  constexpr unsigned kNoPad = 1024;  // What MariaDB adds to a collation's number.
  const auto is_any_of = [collation](std::initializer_list<unsigned> numbers) {
    return std::ranges::count(numbers, collation & ~kNoPad) > 0;
  };
  if (is_any_of({1, 84})) return byte >= 0xa1 && byte <= 0xf9;
  if (is_any_of({28, 87, 248, 249, 250})) return byte >= 0x81 && byte <= 0xfe;
  return is_any_of({13, 88, 95, 96}) &&
         ((byte >= 0x81 && byte <= 0x9f) || (byte >= 0xe0 && byte <= 0xfc));
}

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

bool IsAscii(std::string_view text) {
  return std::ranges::all_of(text, [](uint8_t byte) { return byte < 0x80; });
}

bool Syntax::has_ascii_second_bytes() const { return IsFirstOfTwo(collation, 0xe0); }

SqlLexer::SqlLexer(std::string_view sql, const Syntax& syntax)
    : syntax_(syntax), double_bytes_(syntax.has_ascii_second_bytes()), rest_(sql) {
  Advance();
}

size_t SqlLexer::CharacterBytes(size_t at) const {
  if (!double_bytes_ || at + 1 >= rest_.size()) return 1;
  const auto second = static_cast<uint8_t>(rest_[at + 1]);
  return IsFirstOfTwo(syntax_.collation, rest_[at]) && second >= 0x40 && second != 0x7f &&
                 second != 0xff
             ? 2
             : 1;
}

bool SqlLexer::SkipSpaceOrComment() {
  if (rest_.empty()) return false;
  if (IsSpace(rest_[0])) {
    rest_.remove_prefix(1);
  } else if (rest_[0] == '#' ||
             (rest_.starts_with("--") && (rest_.size() == 2 || IsSpace(rest_[2])))) {
    RemoveThrough(rest_, "\n", 0);
  } else if (rest_.starts_with("/*!") || (syntax_.mariadb && rest_.starts_with("/*M!"))) {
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

void SqlLexer::ReadQuoted() {
  const char quote = rest_[0] == '[' ? ']' : rest_[0];
  const bool is_string = quote == '\'' || (quote == '"' && (syntax_.sql_mode & kAnsiQuotes) == 0);
  const bool escapes = is_string && (syntax_.sql_mode & kNoBackslashEscapes) == 0;
  size_t at = 1;
  while (at < rest_.size()) {
    const bool has_next = at + 1 < rest_.size();
    if (rest_[at] == quote && !(has_next && rest_[at + 1] == quote)) break;
    const bool escaped = rest_[at] == quote || (rest_[at] == '\\' && escapes && has_next);
    if (escaped) ++at;
    const size_t bytes = escaped ? 1 : CharacterBytes(at);
    if (text_.size() < kMaxNameBytes) text_ += rest_.substr(at, bytes);
    at += bytes;
  }
  misread_ |= at >= rest_.size();
  rest_.remove_prefix(std::min(at + 1, rest_.size()));
}

void SqlLexer::ReadBare() {
  size_t end = 0;
  while (end < rest_.size() && IsWordByte(rest_[end])) end += CharacterBytes(end);
  end = std::max<size_t>(end, 1);
  text_ = rest_.substr(0, std::min(end, kMaxNameBytes));
  rest_.remove_prefix(end);
}

void SqlLexer::Advance() {
  while (SkipSpaceOrComment()) {
  }
  text_.clear();
  if (rest_.empty()) {
    kind_ = Kind::kEnd;
  } else if (rest_[0] == '`' || rest_[0] == '"' || rest_[0] == '\'' ||
             (rest_[0] == '[' && syntax_.mariadb && (syntax_.sql_mode & kMssql) != 0)) {
    kind_ = Kind::kQuoted;
    ReadQuoted();
  } else {
    kind_ = Kind::kBare;
    ReadBare();
  }
}

bool SqlLexer::IsWord() const {
  return kind_ == Kind::kQuoted || (kind_ == Kind::kBare && IsWordByte(text_[0]));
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
