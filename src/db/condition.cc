#include "db/condition.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace keysieve {
namespace {

using Kind = Condition::Token::Kind;

constexpr size_t kMostBytes = 4096;
constexpr int kMostDepth = 32;

constexpr auto kClocks = std::to_array<std::string_view>(
    {"now", "current_timestamp", "current_date", "current_time", "localtime", "localtimestamp",
     "curdate", "curtime", "sysdate", "utc_date", "utc_time", "utc_timestamp"});
constexpr auto kKeywords =
    std::to_array<std::string_view>({"and", "or", "not", "is", "in", "between", "like"});

bool IsDigit(char c) { return c >= '0' && c <= '9'; }
bool IsInWord(unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '$' || c >= 0x80; }

class Parser {
 public:
  explicit Parser(std::string_view text) : rest_(text) { Skip(0); }

  Result<Condition> Parse() {
    if (EqualsIgnoringCase(Word(), "where")) return Error{"leave out the word WHERE"};
    KS_TRY(Terms(0));
    if (!rest_.empty()) return Expected("AND, OR or the end");
    return std::move(condition_);
  }

 private:
  void Skip(size_t bytes) { rest_ = Trim(rest_.substr(bytes), " \t\r\n"); }
  std::string_view Word() const {
    return {rest_.begin(), std::ranges::find_if_not(rest_, IsInWord)};
  }
  void Emit(Kind kind, std::string_view text) {
    condition_.pieces.back().push_back({kind, std::string(text)});
  }

  // Takes a keyword or a symbol, if it comes next.
  bool Take(std::string_view sql) {
    if (!(IsInWord(sql[0]) ? EqualsIgnoringCase(Word(), sql) : rest_.starts_with(sql)))
      return false;
    Emit(Kind::kSql, sql);
    Skip(sql.size());
    return true;
  }
  bool TakeAnyOf(std::initializer_list<std::string_view> choices) {
    return std::ranges::any_of(choices, [this](std::string_view sql) { return Take(sql); });
  }
  bool TakeAsPiece(std::string_view sql) {
    condition_.pieces.emplace_back();
    if (Take(sql)) return true;
    condition_.pieces.pop_back();
    return false;
  }

  Error Expected(std::string_view what) const {
    return Error{Cat("where needs ", what, rest_.empty() ? " at its end" : " in place of ", rest_,
                     "; it may hold the row's columns, literals, comparisons, IS NULL, IN, "
                     "BETWEEN, LIKE, AND, OR and NOT")};
  }

  // The database sees the same words in the same order, so their precedence does not matter here.
  Status Terms(int depth) {
    if (depth > kMostDepth)
      return Error{Cat("where is over the limit of ", kMostDepth, " brackets")};
    do {
      while (TakeAsPiece("NOT")) {
      }
      if (TakeAsPiece("(")) {
        KS_TRY(Terms(depth + 1));
        if (!TakeAsPiece(")")) return Expected("a closing bracket");
      } else {
        KS_TRY(Comparison());
      }
    } while (TakeAsPiece("AND") || TakeAsPiece("OR"));
    return {};
  }

  Status Comparison() {
    condition_.pieces.emplace_back();
    KS_TRY(Operand());
    if (TakeAnyOf({"<=", ">=", "<>", "!=", "=", "<", ">"})) return Operand();
    if (Take("IS")) {
      Take("NOT");
      return TakeAnyOf({"NULL", "TRUE", "FALSE"}) ? Status() : Expected("NULL, TRUE or FALSE");
    }
    const bool negated = Take("NOT");
    if (Take("LIKE")) return Operand();
    if (Take("BETWEEN")) {
      KS_TRY(Operand());
      return Take("AND") ? Operand() : Expected("AND");
    }
    if (!Take("IN")) return negated ? Expected("IN, BETWEEN or LIKE") : Status();
    if (!Take("(")) return Expected("a list in brackets");
    do {
      KS_TRY(Operand());
    } while (Take(","));
    return Take(")") ? Status() : Expected("a closing bracket");
  }

  Status Operand() {
    const std::string_view word = Word();
    const std::string lower = Lower(word);
    const std::string_view next = Trim(rest_.substr(word.size()), " \t\r\n");
    if (rest_.starts_with('\'')) return Quoted(Kind::kText);
    if (rest_.starts_with('"') || rest_.starts_with('`')) return Quoted(Kind::kColumn);
    if (rest_.starts_with('@')) return CanChangeUnlogged("reads a variable");
    if (lower == "select" || lower == "exists" ||
        (rest_.starts_with('(') && Lower(Trim(rest_.substr(1))).starts_with("select"))) {
      return CanChangeUnlogged("has a subquery");
    }
    if (std::ranges::count(kClocks, lower) > 0) {
      return CanChangeUnlogged(Cat("reads the clock, by ", word));
    }
    if (rest_.starts_with('-') || (!word.empty() && IsDigit(word[0]))) return Number();
    if (lower == "null")
      return Error{"where compares with NULL, which no row matches; use IS NULL"};
    if (TakeAnyOf({"TRUE", "FALSE"})) return {};
    if (word.empty() || std::ranges::count(kKeywords, lower) > 0)
      return Expected("a column or a value");
    if (next.starts_with('(')) {
      return Error{Cat("where calls the function ", word,
                       "(), and keysieve cannot tell what a function depends on; compare the "
                       "columns themselves, as in deleted = 0 OR deleted IS NULL")};
    }
    if (next.starts_with('.')) return Expected("a column's name without its table");
    const bool is_bit = rest_.starts_with("b'0'") || rest_.starts_with("b'1'");
    const size_t length = is_bit ? 4 : word.size();
    Emit(is_bit ? Kind::kNumber : Kind::kColumn, rest_.substr(0, length));
    Skip(length);
    return {};
  }

  Status Number() {
    const std::string_view number = rest_.substr(0, rest_.find_first_not_of("0123456789.", 1));
    const bool ends = number.size() == rest_.size() || !IsInWord(rest_[number.size()]);
    if (!ends || !ParseNumber<double>(number)) return Expected("a number");
    Emit(Kind::kNumber, number);
    Skip(number.size());
    return {};
  }

  Status Quoted(Kind kind) {
    const char quote = rest_[0];
    std::string text;
    for (size_t at = 1; at < rest_.size(); ++at) {
      if (rest_[at] == '\\' || rest_[at] == '\0') {
        return Error{
            "where has a backslash or a zero byte, which databases read in different ways"};
      }
      if (rest_[at] == quote && !rest_.substr(at + 1).starts_with(quote)) {
        Emit(kind, text);
        Skip(at + 1);
        return {};
      }
      text += rest_[at];
      if (rest_[at] == quote) ++at;  // It is doubled.
    }
    return Error{Cat("where lacks the closing quote of ", rest_)};
  }

  std::string_view rest_;
  Condition condition_;
};

}  // namespace

Result<Condition> Condition::Parse(std::string_view text) {
  if (text.size() > kMostBytes) return Error{"where is over the limit of 4 KiB"};
  return text.empty() ? Condition() : Parser(text).Parse();
}

std::set<size_t> Condition::columns() const {
  std::set<size_t> columns;
  for (const Piece& piece : pieces) {
    for (const Token& token : piece) {
      if (token.kind == Kind::kColumn) columns.insert(token.column);
    }
  }
  return columns;
}

std::string Condition::Sql(char quote) const {
  std::vector<std::string> words;
  for (const Piece& piece : pieces) {
    for (const auto& [kind, text, column] : piece) {
      const bool bare = kind == Kind::kSql || kind == Kind::kNumber;
      words.push_back(bare ? text : Quote(text, kind == Kind::kText ? '\'' : quote));
    }
  }
  return words.empty() ? "" : Cat("(", Join(words, " "), ")");
}

Error CanChangeUnlogged(std::string_view what) {
  return Error{Cat("where ", what,
                   ", so a row could start to match without a logged change to it; compare only "
                   "the row's own stored columns and literals")};
}

Error UsesGeneratedColumn(std::string_view column) {
  return CanChangeUnlogged(Cat("uses the generated column ", column));
}

}  // namespace keysieve
