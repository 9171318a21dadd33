#pragma once

#include <string>
#include <string_view>

// Reads SQL text: logged statements for EffectOf(), and SHOW CREATE TABLE for DescribeTable().
namespace keysieve::mysql {

struct TableName {
  std::string schema;
  std::string table;

  std::string Quoted() const;
  std::string ToString() const { return schema + "." + table; }
  auto operator<=>(const TableName&) const = default;
};

// Walks the tokens of MySQL's SQL. Comments are skipped, but /*! these */ are read as code.
class SqlLexer {
 public:
  explicit SqlLexer(std::string_view sql) : rest_(sql) { Advance(); }

  bool done() const { return kind_ == Kind::kEnd; }
  void Advance();

  // Whether the token is this keyword, in any case, or this punctuation mark.
  bool Is(std::string_view word) const;
  bool IsAnyOf(std::initializer_list<std::string_view> words) const;
  // Advances if Is(word).
  bool Take(std::string_view word);
  // Advances to just after the next `word`. Returns false if there is none.
  bool SkipPast(std::string_view word);

  // These advance by at least one token, whatever it is.
  std::string TakeIdentifier();
  TableName TakeTableName(std::string_view default_schema);

 private:
  enum class Kind { kBare, kQuoted, kEnd };

  bool SkipSpaceOrComment();
  void ReadQuoted();

  std::string_view rest_;
  Kind kind_ = Kind::kEnd;
  std::string text_;
  bool in_code_comment_ = false;
};

}  // namespace keysieve::mysql
