#include "query/select.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace keysieve::query {
namespace {

using Kind = Term::Kind;

constexpr int kMostDepth = 24;
constexpr size_t kMostTables = 64;

// A word that could be taken for a column or an alias, and means more to some server.
bool IsReserved(std::string_view word) {
  static constexpr auto kWords = std::to_array<std::string_view>({"all",
                                                                  "and",
                                                                  "any",
                                                                  "as",
                                                                  "between",
                                                                  "binary",
                                                                  "case",
                                                                  "collate",
                                                                  "cross",
                                                                  "distinct",
                                                                  "distinctrow",
                                                                  "div",
                                                                  "else",
                                                                  "end",
                                                                  "escape",
                                                                  "except",
                                                                  "exists",
                                                                  "fetch",
                                                                  "for",
                                                                  "force",
                                                                  "from",
                                                                  "full",
                                                                  "group",
                                                                  "having",
                                                                  "high_priority",
                                                                  "ignore",
                                                                  "in",
                                                                  "indexed",
                                                                  "inner",
                                                                  "intersect",
                                                                  "interval",
                                                                  "into",
                                                                  "is",
                                                                  "isnull",
                                                                  "join",
                                                                  "lateral",
                                                                  "left",
                                                                  "like",
                                                                  "limit",
                                                                  "lock",
                                                                  "minus",
                                                                  "mod",
                                                                  "natural",
                                                                  "not",
                                                                  "notnull",
                                                                  "offset",
                                                                  "on",
                                                                  "only",
                                                                  "or",
                                                                  "order",
                                                                  "outer",
                                                                  "over",
                                                                  "partition",
                                                                  "procedure",
                                                                  "right",
                                                                  "select",
                                                                  "some",
                                                                  "straight_join",
                                                                  "tablesample",
                                                                  "then",
                                                                  "union",
                                                                  "use",
                                                                  "using",
                                                                  "when",
                                                                  "where",
                                                                  "window",
                                                                  "with",
                                                                  "xor"});
  static_assert(std::ranges::is_sorted(kWords));
  const std::string lower = Lower(word);
  return lower.starts_with("sql_") || std::ranges::binary_search(kWords, lower);
}

// One side of a comparison. It is neither a column nor a value if it is worked out.
struct Operand {
  std::optional<ColumnName> column;
  std::optional<Value> value;
};

Term Compare(Operand left, std::string sign, std::vector<Operand> right) {
  Term term{sign == "=" || sign == "IN" ? Kind::kIn : Kind::kCompare};
  if (!left.column && right.size() == 1 && (sign == "=" || sign == "<>")) std::swap(left, right[0]);
  for (Operand& each : right) {
    if (!left.column || !each.value) return {};
    term.values.push_back(std::move(*each.value));
  }
  term.column = std::move(left.column).value_or(ColumnName());
  term.sign = std::move(sign);
  return term;
}

Term Negated(const Term& term) {
  if (term.kind == Kind::kTrue && term.sign.empty()) return {Kind::kFalse, term.column};
  if (term.kind == Kind::kNull) return {Kind::kNotNull, term.column};
  if (term.kind == Kind::kIn && term.sign == "=")
    return {Kind::kCompare, term.column, "<>", term.values};
  return {};
}

void AddTo(Term& all, Term term) {
  if (term.kind != all.kind) return all.terms.push_back(std::move(term));
  std::ranges::move(term.terms, std::back_inserter(all.terms));
}

// Once it has failed, it stays at its token, where nothing matches any more.
class Parser {
 public:
  Parser(const std::vector<Token>& tokens, Product product, const std::vector<Value>* parameters)
      : tokens_(tokens), product_(product), parameters_(parameters) {}

  Result<Select> Statement() {
    Select select = Outermost();
    Take(";");
    KS_TRY(End());
    if (parameters_ != nullptr && parameters_->size() != parameters_used_)
      return Error{"the statement has another number of parameters than were sent"};
    return select;
  }

  Term WholeCondition() {
    Term term = Condition();
    return End().ok() ? term : Term();
  }

 private:
  // For as long as something is being parsed inside something else.
  class Nested {
   public:
    explicit Nested(Parser& parser) : depth_(parser.depth_) {
      if (++depth_ > kMostDepth) parser.Fail();
      parser.too_deep_ |= depth_ > kMostDepth;
    }
    Nested(const Nested&) = delete;
    ~Nested() { --depth_; }

   private:
    int& depth_;
  };

  const Token& Peek(size_t ahead = 0) const {
    static const Token kStop{Token::Kind::kUnreadable};
    return failed_ ? kStop : tokens_[std::min(at_ + ahead, tokens_.size() - 1)];
  }
  void Fail() { failed_ = true; }
  bool Take(std::string_view word) {
    const bool found = Peek().Is(word);
    at_ += found ? 1 : 0;
    return found;
  }
  bool TakeAnyOf(std::initializer_list<std::string_view> words) {
    return std::ranges::any_of(words, [this](std::string_view word) { return Take(word); });
  }
  void Expect(std::string_view word) {
    if (!Take(word)) Fail();
  }
  bool AtName() const {
    return Peek().kind == Token::Kind::kName ||
           (Peek().kind == Token::Kind::kWord && !IsReserved(Peek().text));
  }

  Status End() const {
    const Token& token = tokens_[at_];
    if (!failed_ && token.kind == Token::Kind::kEnd) return {};
    if (too_deep_) return Error{Cat("the statement is nested over ", kMostDepth, " deep")};
    const bool shown = token.kind == Token::Kind::kSign ||
                       (token.kind == Token::Kind::kWord && token.text.size() <= 64);
    return Error{Cat("the statement is not understood",
                     shown ? Cat(" at ", Quote(token.text, '"')) : std::string())};
  }

  // After a dot, any word is a name.
  std::string Name(bool after_dot = false) {
    if (!AtName() && !(after_dot && Peek().kind == Token::Kind::kWord)) {
      Fail();
      return {};
    }
    const Token& token = tokens_[at_++];
    const bool folds = product_ == Product::kPostgres && token.kind == Token::Kind::kWord;
    return folds ? Lower(token.text) : token.text;
  }
  std::string Alias() { return Take("as") || AtName() ? Name() : ""; }

  Select Outermost() {
    if (!Peek(1).Is("exists")) return Query();
    Expect("select");
    Expect("exists");
    Select inner = Subquery();
    Alias();
    if (std::exchange(inner.counts, true)) Fail();
    return inner;
  }

  Select Subquery() {
    Expect("(");
    Select inner = Query();
    Expect(")");
    return inner;
  }

  Select Query() {
    const Nested nested(*this);
    Select select{.product = product_, .where = {Kind::kAnd}};
    Expect("select");
    Take("distinct");
    select.counts = Count();
    for (bool more = !select.counts; more; more = Take(",")) Item();
    Expect("from");
    if (select.counts && Peek().Is("(")) {
      select = Subquery();
      Alias();
      if (std::exchange(select.counts, true)) Fail();
      return select;
    }
    Tables(select);
    if (Take("where")) AddTo(select.where, Condition());
    if (!select.counts && Take("group")) Ordering();
    if (Take("order")) Ordering();
    Limits(select.counts);
    return select;
  }

  bool Count() {
    if (!Peek().Is("count") || !Peek(1).Is("(")) return false;
    at_ += 2;
    Take("distinct");
    if (!Take("*")) PlainOperand();
    Expect(")");
    Alias();
    return true;
  }

  void Item() {
    for (const size_t names : {0, 1, 2}) {
      if (!Peek(2 * names).Is("*")) continue;
      for (size_t i = 0; i < names; ++i) {
        Name();
        Expect(".");
      }
      return Expect("*");
    }
    if (Take("case")) {
      Case();
    } else if (Take("(")) {
      PlainOperand();
      Expect(")");
    } else {
      PlainOperand();
    }
    Alias();
  }

  // Hibernate tells a row's class so.
  void Case() {
    in_result_ = true;
    while (Take("when")) {
      Condition();
      Expect("then");
      PlainOperand();
    }
    if (Take("else")) PlainOperand();
    Expect("end");
    in_result_ = false;
  }

  void Tables(Select& select) {
    for (bool joined = false;;) {
      TableUse& table = select.tables.emplace_back(TableUse{.name = Name()});
      if (Take(".")) table.schema = std::exchange(table.name, Name(/*after_dot=*/true));
      table.alias = Alias();
      const auto is_same = [&table](const TableUse& other) {
        return EqualsIgnoringCase(other.exposed(), table.exposed());
      };
      if (select.tables.size() > kMostTables || std::ranges::count_if(select.tables, is_same) > 1)
        Fail();
      if (joined && Take("on")) Condition();
      if (Take("left")) {
        Take("outer");
        Expect("join");
      } else if (TakeAnyOf({"inner", "cross"})) {
        Expect("join");
      } else if (!TakeAnyOf({"join", ","})) {
        return;
      }
      joined = true;
    }
  }

  void Ordering() {
    Expect("by");
    do {
      PlainOperand();
      TakeAnyOf({"asc", "desc"});
      if (Take("nulls") && !TakeAnyOf({"first", "last"})) Fail();
    } while (Take(","));
  }

  // A limit can take away the row of a count, so that must not be up to a parameter.
  void Limits(bool counts) {
    const auto number = [&] {
      const Token::Kind kind = Peek().kind;
      if (kind != Token::Kind::kNumber && (counts || kind != Token::Kind::kParameter)) Fail();
      PlainOperand();
    };
    if (Take("limit")) {
      number();
      if (Take(",")) number();
    }
    if (Take("offset")) {
      number();
      TakeAnyOf({"row", "rows"});
    }
    if (!Take("fetch")) return;
    if (!TakeAnyOf({"first", "next"})) Fail();
    number();
    if (!TakeAnyOf({"row", "rows"}) || !Take("only")) Fail();
  }

  Term Condition() {
    const Nested nested(*this);
    Term any{Kind::kOr};
    do {
      Term all{Kind::kAnd};
      do {
        AddTo(all, Factor());
      } while (Take("and"));
      AddTo(any, all.terms.size() == 1 ? std::move(all.terms[0]) : std::move(all));
    } while (Take("or"));
    return any.terms.size() == 1 ? std::move(any.terms[0]) : std::move(any);
  }

  Term Factor() {
    if (Take("not")) {
      const Nested nested(*this);
      return Negated(Factor());
    }
    if (!in_result_ && Take("exists")) {
      Subquery();
      return {};
    }
    if (!Peek().Is("(")) return Comparison();
    if (Peek(2).Is(",") || (Peek(2).Is(".") && Peek(4).Is(","))) return RowComparison();
    Expect("(");
    Term term = Condition();
    Expect(")");
    return term;
  }

  Term Comparison() {
    Operand left = AnyOperand();
    for (const std::string_view sign : {"=", "<>", "!=", "<", "<=", ">", ">="}) {
      if (Take(sign)) return Compare(left, std::string(sign == "!=" ? "<>" : sign), {AnyOperand()});
    }
    if (Take("is")) return Test(left);
    const std::string negation = Take("not") ? "NOT " : "";
    if (Take("in")) {
      if (in_result_ || !Peek(1).Is("select")) return Compare(left, negation + "IN", List());
      Subquery();
    } else if (Take("between")) {
      const Operand low = AnyOperand();
      Expect("and");
      return Compare(left, negation + "BETWEEN", {low, AnyOperand()});
    } else if (TakeAnyOf({"like", "ilike"})) {
      AnyOperand();
      if (Take("escape")) PlainOperand();
    } else if (!negation.empty()) {
      Fail();
    } else if (left.column) {
      return {Kind::kTrue, *left.column};
    }
    return {};
  }

  Term Test(const Operand& left) {
    const bool negated = Take("not");
    Term term{.column = left.column.value_or(ColumnName()), .sign = "IS"};
    if (Take("null")) {
      term.kind = negated ? Kind::kNotNull : Kind::kNull;
    } else if (const bool truth = Peek().Is("true"); !TakeAnyOf({"true", "false"})) {
      Fail();
    } else if (!negated) {
      term.kind = truth ? Kind::kTrue : Kind::kFalse;
    }
    return left.column ? term : Term();
  }

  // (a, b) IN ((1, 2), (3, 4)) becomes a IN (1, 3) AND b IN (2, 4).
  Term RowComparison() {
    const std::vector<Operand> columns = List();
    std::vector<std::vector<Operand>> values(columns.size());
    const bool many = !Take("=");
    if (many && !(Take("in") && Take("("))) Fail();
    do {
      const std::vector<Operand> row = List();
      if (row.size() != columns.size()) Fail();
      for (size_t i = 0; !failed_ && i < row.size(); ++i) values[i].push_back(row[i]);
    } while (many && Take(","));
    if (many) Expect(")");
    Term all{Kind::kAnd};
    for (size_t i = 0; i < columns.size(); ++i)
      all.terms.push_back(Compare(columns[i], "IN", std::move(values[i])));
    return all;
  }

  std::vector<Operand> List() {
    std::vector<Operand> list;
    Expect("(");
    do {
      list.push_back(AnyOperand());
    } while (Take(","));
    Expect(")");
    return list;
  }

  // Skipping a call of these functions changes nothing.
  Operand AnyOperand() {
    if (!Peek(1).Is("(") || !TakeAnyOf({"coalesce", "curdate", "current_timestamp", "date",
                                        "ifnull", "length", "lower", "now", "trim", "upper"})) {
      return PlainOperand();
    }
    const Nested nested(*this);
    if (Peek(1).Is(")")) {
      at_ += 2;
    } else {
      List();
    }
    return {};
  }

  Operand PlainOperand() {
    Operand operand{.value = Literal()};
    if (!operand.value) {
      ColumnName& name = operand.column.emplace(ColumnName{.column = Name()});
      for (int dots = 0; dots < 2 && Take("."); ++dots)
        name = {name.table, name.column, Name(/*after_dot=*/true)};
    }
    if (product_ != Product::kPostgres || !Take("::")) return operand;
    const bool keeps_value =
        operand.value && (operand.value->kind == Value::Kind::kText
                              ? TakeAnyOf({"text", "varchar", "uuid"})
                              : TakeAnyOf({"bigint", "int8", "integer", "int4"}));
    if (keeps_value) return operand;
    Name();
    return {};
  }

  std::optional<Value> Literal() {
    if (Take("null")) return Value{Value::Kind::kNull};
    if (Take("true")) return Value{Value::Kind::kNumber, "1"};
    if (Take("false")) return Value{Value::Kind::kNumber, "0"};
    const bool negative = Peek(1).kind == Token::Kind::kNumber && Take("-");
    const auto& [kind, text] = Peek();
    if (kind < Token::Kind::kText || kind > Token::Kind::kParameter) return std::nullopt;
    ++at_;
    if (kind == Token::Kind::kParameter) return Parameter(text);
    if (kind == Token::Kind::kNumber)
      return Value{Value::Kind::kNumber, Cat(negative ? "-" : "", text)};
    return Value{kind == Token::Kind::kText ? Value::Kind::kText : Value::Kind::kBytes, text};
  }

  Value Parameter(const std::string& written) {
    const size_t number =
        written.empty() ? parameters_used_ + 1 : ParseNumber<size_t>(written).value_or(0);
    if (number == 0 || (parameters_used_ > 0 && numbered_ == written.empty())) Fail();
    numbered_ = !written.empty();
    parameters_used_ = std::max(parameters_used_, number);
    const bool given = parameters_ != nullptr && number - 1 < parameters_->size();
    Value value = given ? (*parameters_)[number - 1] : Value();
    value.is_parameter = true;
    return value;
  }

  const std::vector<Token>& tokens_;
  const Product product_;
  const std::vector<Value>* const parameters_;
  size_t at_ = 0;
  size_t parameters_used_ = 0;
  int depth_ = 0;
  bool numbered_ = false;
  bool in_result_ = false;  // Where a subquery could hold an aggregate of the outer one's rows.
  bool too_deep_ = false;
  bool failed_ = false;
};

}  // namespace

// A bare name that two tables have is an error, since USING and NATURAL are not taken.
bool Select::IsOf(const ColumnName& name, const TableUse& table, std::string_view column) const {
  const auto same = [this](std::string_view a, std::string_view b) {
    return product == Product::kSqlite ? EqualsIgnoringCase(a, b) : a == b;
  };
  return (product == Product::kPostgres ? name.column == column
                                        : EqualsIgnoringCase(name.column, column)) &&
         (name.table.empty() || same(name.table, table.exposed())) &&
         (name.schema.empty() || (table.alias.empty() && same(name.schema, table.schema)));
}

Result<Select> ParseSelect(const std::vector<Token>& tokens, Product product,
                           const std::vector<Value>* parameters) {
  return Parser(tokens, product, parameters).Statement();
}

Term ParseCondition(std::string_view sql, Product product) {
  return Parser(Tokenize(sql, {product}), product, nullptr).WholeCondition();
}

}  // namespace keysieve::query
