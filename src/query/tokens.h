#pragma once

#include <string>
#include <string_view>
#include <vector>

// Cuts an application's SQL into tokens. It stops at anything that a server may read in another
// way.
namespace keysieve::query {

enum class Product { kMysql, kPostgres, kSqlite };

// What decides where a session's tokens end.
struct Syntax {
  Product product = Product::kMysql;
  bool quotes_texts = false;       // "a" is a text, and not a name.
  bool backslash_escapes = false;  // In a text.
};

struct Token {
  enum class Kind {
    kWord,
    kName,  // In quotes.
    kText,
    kBytes,
    kNumber,
    kParameter,  // Its text is its number from 1, or empty for the next.
    kSign,
    kEnd,
    kUnreadable,  // It stands for all the rest.
  };

  // A keyword in any case, or a sign.
  bool Is(std::string_view word) const;

  Kind kind;
  std::string text;  // Without quotes and escapes.
};

inline constexpr size_t kMostSqlBytes = 16 << 10;

// The last is kEnd or kUnreadable. It reads no more than kMostSqlBytes.
std::vector<Token> Tokenize(std::string_view sql, const Syntax& syntax);

// The statement with a ? for each value or list of values, since those may be secrets. It is cut
// after about 1,000 bytes.
std::string ShapeOf(const std::vector<Token>& tokens);

}  // namespace keysieve::query
