#include "query/implication.h"

#include <algorithm>
#include <functional>

#include "base/text.h"

namespace keysieve::query {
namespace {

using Kind = Term::Kind;

class Prover {
 public:
  Prover(const Select& select, const TableUse& table, Parameters parameters)
      : select_(select), table_(table), parameters_(parameters) {}

  bool Implies(const Term& given, const Term& wanted) {
    if (--steps_left_ < 0) return false;
    const auto implies_it = [&](const Term& each) { return Implies(each, wanted); };
    const auto is_implied = [&](const Term& each) { return Implies(given, each); };
    if (wanted.kind == Kind::kAnd) return std::ranges::all_of(wanted.terms, is_implied);
    if (given.kind == Kind::kOr) return std::ranges::all_of(given.terms, implies_it);
    if (given.kind == Kind::kAnd && std::ranges::any_of(given.terms, implies_it)) return true;
    if (wanted.kind == Kind::kOr) return std::ranges::any_of(wanted.terms, is_implied);
    return given.kind >= Kind::kIn && wanted.kind >= Kind::kIn &&
           select_.IsOf(given.column, table_, wanted.column.column) && OnOneColumn(given, wanted);
  }

 private:
  bool is_postgres() const { return select_.product == Product::kPostgres; }
  bool Fits(const Value& value) const {
    return value.is_parameter && parameters_ == Parameters::kWhateverFits;
  }

  // A time may mean another instant in the application's session. MySQL tells '1' from 1 in an
  // ENUM.
  bool Same(const Value& given, const Value& wanted) const {
    if (Fits(given)) return true;
    if (given.text != wanted.text) return false;
    if (wanted.kind == Value::Kind::kText)
      return given.kind == wanted.kind && wanted.text.find(':') == std::string::npos;
    return wanted.kind == Value::Kind::kNumber && ParseNumber<int32_t>(wanted.text) &&
           (given.kind == wanted.kind || (is_postgres() && given.kind == Value::Kind::kText));
  }

  // Only the column's type could tell whether other values differ.
  bool Differ(const Value& given, const Value& wanted) const {
    const auto small = [](const Value& value) {
      const auto number = ParseNumber<int8_t>(value.text);
      return value.kind == Value::Kind::kNumber && number && *number < 100 ? number : std::nullopt;
    };
    return Fits(given) || (small(given) && small(wanted) && small(given) != small(wanted));
  }

  bool IsOnly(const Term& given, const char* number) const {
    return given.kind == Kind::kIn && std::ranges::all_of(given.values, [&](const Value& value) {
             return Same(value, {Value::Kind::kNumber, number});
           });
  }

  bool OnOneColumn(const Term& given, const Term& wanted) const {
    const auto each_given = [&](const auto& holds) {
      return given.kind == Kind::kIn && std::ranges::all_of(given.values, holds);
    };
    const auto is_listed = [&](const Value& value) {
      return std::ranges::any_of(wanted.values, std::bind_front(&Prover::Same, this, value));
    };
    switch (wanted.kind) {
      case Kind::kIn:
        // Elsewhere 2 is true too. In SQLite, so is a text that is not '0'.
        if (given.kind == Kind::kTrue)
          return is_postgres() && is_listed({Value::Kind::kNumber, "1"});
        if (given.kind == Kind::kFalse)
          return select_.product != Product::kSqlite && is_listed({Value::Kind::kNumber, "0"});
        return each_given(is_listed);
      case Kind::kCompare:
        if (given.sign == wanted.sign)
          return std::ranges::equal(given.values, wanted.values,
                                    std::bind_front(&Prover::Same, this));
        return wanted.sign == "<>" &&
               each_given([&](const Value& value) { return Differ(value, wanted.values[0]); });
      case Kind::kNotNull:
        return given.kind != Kind::kNull;
      case Kind::kTrue:
        return given.kind == Kind::kTrue || IsOnly(given, "1");
      case Kind::kFalse:
        return given.kind == Kind::kFalse || IsOnly(given, "0");
      default:
        return given.kind == wanted.kind;
    }
  }

  const Select& select_;
  const TableUse& table_;
  const Parameters parameters_;
  int steps_left_ = 10'000;
};

}  // namespace

bool Implies(const Select& select, const TableUse& table, const Term& condition,
             Parameters parameters) {
  return Prover(select, table, parameters).Implies(select.where, condition);
}

}  // namespace keysieve::query
