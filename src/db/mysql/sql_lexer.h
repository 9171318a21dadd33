#pragma once

#include <string>
#include <string_view>

// Reads SQL text: logged statements for EffectOf(), and SHOW CREATE TABLE for DescribeTable().
namespace keysieve::mysql {

// The server's number for utf8mb3_general_ci, in which it keeps names.
inline constexpr unsigned kUtf8Collation = 33;

bool IsAscii(std::string_view text);

struct TableName {
  std::string schema;
  std::string table;

  std::string Quoted() const;
  std::string ToString() const { return schema + "." + table; }
  auto operator<=>(const TableName&) const = default;
};

// What decides where a statement's tokens end.
struct Syntax {
  bool mariadb = true;
  uint64_t sql_mode = 0;                // The server's bits.
  unsigned collation = kUtf8Collation;  // Of the client's charset.

  // Whether a character's second byte can look like a backslash or a backtick.
  bool has_ascii_second_bytes() const;
};

// Walks the tokens of MySQL's SQL. Comments are skipped, but /*! these */ are read as code.
class SqlLexer {
 public:
  explicit SqlLexer(std::string_view sql, const Syntax& syntax = {});

  bool done() const { return kind_ == Kind::kEnd; }
  // Whether a quote was left open, so that this cannot be how the server read the text.
  bool misread() const { return misread_; }
  void Advance();

  // Whether the token is this keyword, in any case, or this punctuation mark.
  bool Is(std::string_view word) const;
  bool IsAnyOf(std::initializer_list<std::string_view> words) const;
  // Whether the token is a word, a number, or something in quotes.
  bool IsWord() const;
  // Whether "(" follows the token with nothing between them.
  bool touches_parenthesis() const { return rest_.starts_with('('); }
  // Advances if Is(word).
  bool Take(std::string_view word);
  // Advances to just after the next `word`. Returns false if there is none.
  bool SkipPast(std::string_view word);

  // These advance by at least one token, whatever it is.
  std::string TakeIdentifier();
  TableName TakeTableName(std::string_view default_schema);

 private:
  enum class Kind { kBare, kQuoted, kEnd };

  size_t CharacterBytes(size_t at) const;
  bool SkipSpaceOrComment();
  void ReadQuoted();
  void ReadBare();

  const Syntax syntax_;
  const bool double_bytes_;
  std::string_view rest_;
  Kind kind_ = Kind::kEnd;
  std::string text_;  // Cut short if it is too long to be a name.
  bool in_code_comment_ = false;
  bool misread_ = false;
};

}  // namespace keysieve::mysql
