#include "query/tokens.h"

#include <algorithm>
#include <optional>

#include "base/text.h"

namespace keysieve::query {
namespace {

using Kind = Token::Kind;

constexpr size_t kNone = std::string_view::npos;

bool IsDigit(char c) { return c >= '0' && c <= '9'; }
bool IsInWord(char c) {
  return IsDigit(c) || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || c == '_' || c == '$' ||
         (c & 0x80) != 0;
}

class Lexer {
 public:
  Lexer(std::string_view sql, const Syntax& syntax) : rest_(sql), syntax_(syntax) {}

  // Null if it is unreadable.
  std::optional<Token> Next() {
    if (!SkipSpace()) return std::nullopt;
    if (rest_.empty()) return Token{Kind::kEnd};
    const char first = rest_[0];
    if (first == '\'') return Quoted(Kind::kText);
    if (first == '"') return Quoted(syntax_.quotes_texts ? Kind::kText : Kind::kName);
    if (first == '`' && syntax_.product != Product::kPostgres) return Quoted(Kind::kName);
    if (first == '?' || first == '$' || first == '%') return Parameter();
    if (IsDigit(first)) return Number();
    return IsInWord(first) ? Word() : Sign();
  }

 private:
  std::string Take(size_t bytes) {
    std::string taken(rest_.substr(0, bytes));
    rest_.remove_prefix(taken.size());
    return taken;
  }
  size_t Run(size_t from, bool (*belongs)(char)) const {
    return std::find_if_not(rest_.begin() + from, rest_.end(), belongs) - rest_.begin();
  }
  bool GoesOn() const { return !rest_.empty() && (IsInWord(rest_[0]) || rest_[0] == '.'); }

  // A comment may be code or a hint, and in PostgreSQL it may hold another.
  bool SkipSpace() {
    while (true) {
      rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
      if (!rest_.starts_with("/*")) return true;
      const size_t end = rest_.find("*/", 2);
      if (end == kNone || rest_.substr(0, end + 1).find("/*", 2) != kNone ||
          rest_.substr(0, end).find('\0') != kNone)
        return false;
      if (rest_[2] == '!' || rest_[2] == '+' || rest_[3] == '!') return false;
      rest_.remove_prefix(end + 2);
    }
  }

  std::optional<char> Unescaped(char letter) const {
    constexpr std::string_view kLetters = "\\'\"nrtbZ";
    constexpr std::string_view kMeanings = "\\'\"\n\r\t\b\x1a";
    const size_t which = kLetters.find(letter);
    if (which == kNone || syntax_.product != Product::kMysql) return std::nullopt;
    return kMeanings[which];
  }

  std::optional<Token> Quoted(Kind kind) {
    const char quote = rest_[0];
    Token token{kind};
    for (size_t at = 1; at < rest_.size() && rest_[at] != '\0'; ++at) {
      const char next = at + 1 < rest_.size() ? rest_[at + 1] : '\0';
      if (rest_[at] == '\\' && kind == Kind::kText && syntax_.backslash_escapes) {
        const auto meaning = Unescaped(next);
        if (!meaning) break;
        token.text += *meaning;
        ++at;
      } else if (rest_[at] != quote || next == quote) {
        token.text += rest_[at];
        at += rest_[at] == quote ? 1 : 0;
      } else {
        rest_.remove_prefix(at + 1);
        if (kind == Kind::kName && token.text.empty()) break;
        return token;
      }
    }
    return std::nullopt;
  }

  std::optional<Token> Parameter() {
    Token token{Kind::kParameter};
    if (rest_[0] == '$') {
      token.text = Take(Run(1, IsDigit)).substr(1);
      if (token.text.empty() || syntax_.product != Product::kPostgres) return std::nullopt;
    } else if (const std::string mark = Take(rest_[0] == '%' ? 2 : 1);
               mark != "?" && mark != "%s") {
      return std::nullopt;
    }
    return GoesOn() ? std::nullopt : std::optional(token);
  }

  std::optional<Token> Number() {
    size_t end = Run(0, IsDigit);
    if (rest_.substr(end).starts_with('.')) end = Run(end + 1, IsDigit);
    const Token token{Kind::kNumber, Take(end)};
    return GoesOn() ? std::nullopt : std::optional(token);
  }

  // A word that touches a text gives it another meaning, as N'a' and E'a' do.
  std::optional<Token> Word() {
    const std::string word = Take(Run(0, IsInWord));
    if (!rest_.starts_with('\'') && !rest_.starts_with('"')) return Token{Kind::kWord, word};
    if (rest_[0] == '"' || syntax_.product == Product::kPostgres) return std::nullopt;
    const std::string digits = Take(rest_.find('\'', 1) + 1);
    if (digits.empty()) return std::nullopt;
    const std::string_view inside = std::string_view(digits).substr(1, digits.size() - 2);
    if (Lower(word) == "b" && (inside == "0" || inside == "1") &&
        syntax_.product == Product::kMysql)
      return Token{Kind::kNumber, std::string(inside)};
    auto bytes = Lower(word) == "x" ? FromHex(inside) : std::nullopt;
    return bytes ? std::optional(Token{Kind::kBytes, std::move(*bytes)}) : std::nullopt;
  }

  std::optional<Token> Sign() {
    if (rest_.starts_with("--") || rest_.starts_with("<=>")) return std::nullopt;
    if (rest_[0] == '.' && rest_.size() > 1 && IsDigit(rest_[1])) return std::nullopt;
    for (const std::string_view sign : {"<=", ">=", "<>", "!=", "::"}) {
      if (rest_.starts_with(sign)) return Token{Kind::kSign, Take(2)};
    }
    if (std::string_view("=<>(),.*;-+|&").find(rest_[0]) == kNone) return std::nullopt;
    return Token{Kind::kSign, Take(1)};
  }

  std::string_view rest_;
  const Syntax syntax_;
};

bool IsValue(const std::vector<Token>& tokens, size_t at) {
  const Kind kind = tokens[at].kind;
  if (kind != Kind::kName) return kind != Kind::kWord && kind < Kind::kSign;
  // SQLite takes "a" for a text if there is no such column.
  if (at == 0 || tokens[at + 1].Is(".")) return false;
  while (at > 2 && tokens[at - 1].Is(",")) at -= 2;
  const Token& before = tokens[at - 1];
  return before.Is("(") ? at > 1 && (tokens[at - 2].Is("in") || tokens[at - 2].Is("values"))
                        : before.Is("like") || (before.kind == Kind::kSign &&
                                                before.text.find_first_of("<=>") != kNone);
}

}  // namespace

bool Token::Is(std::string_view word) const {
  return (kind == Kind::kWord || kind == Kind::kSign) && text.size() == word.size() &&
         EqualsIgnoringCase(text, word);
}

std::vector<Token> Tokenize(std::string_view sql, const Syntax& syntax) {
  constexpr size_t kUsual = 32;
  std::vector<Token> tokens;
  tokens.reserve(kUsual);
  for (Lexer lexer(sql.substr(0, kMostSqlBytes), syntax);
       tokens.empty() || tokens.back().kind < Kind::kEnd;) {
    tokens.push_back(lexer.Next().value_or(Token{Kind::kUnreadable}));
  }
  if (sql.size() > kMostSqlBytes) tokens.back().kind = Kind::kUnreadable;
  return tokens;
}

std::string ShapeOf(const std::vector<Token>& tokens) {
  constexpr size_t kMostBytes = 1000;
  constexpr size_t kLongestName = 256;
  std::string shape;
  for (size_t at = 0; tokens[at].kind != Kind::kEnd; ++at) {
    const Token& token = tokens[at];
    if (token.kind == Kind::kUnreadable || shape.size() > kMostBytes ||
        (token.kind <= Kind::kName && token.text.size() > kLongestName)) {
      return shape + " ...";
    }
    const bool is_value = IsValue(tokens, at);
    if (is_value && shape.ends_with("?,")) {
      shape.pop_back();
      continue;
    }
    const bool touches = shape.empty() || shape.ends_with('.') || shape.ends_with('(') ||
                         token.Is(".") || token.Is(",") || token.Is(")");
    shape.append(touches ? "" : " ").append(is_value ? "?" : token.text);
  }
  return shape;
}

}  // namespace keysieve::query
