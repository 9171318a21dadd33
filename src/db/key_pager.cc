#include "db/key_pager.h"

#include <algorithm>
#include <utility>

#include "base/text.h"

namespace keysieve {
namespace {

// The next page skips what is left of a key's rows, at the price of about this many of them. So
// pages are that short while keys have more.
constexpr size_t kLongRun = 512;
constexpr size_t kMostRowsWithRuns = 16'384;

}  // namespace

KeyPager::KeyPager(const SqlTable& table, const Source::KeyVisitor& visit, size_t page_rows,
                   size_t keys_per_visit)
    : table_(table),
      visit_(visit),
      keys_per_visit_(keys_per_visit),
      page_rows_(page_rows),
      most_rows_(table.skips_rows() ? 2 * kLongRun : SIZE_MAX) {}

bool KeyPager::NextPage() {
  if (std::exchange(started_, true)) {
    Visit();
    if (!wanted_ || (!page_full() && bound_columns_ <= 1)) return false;
    bound_columns_ = page_full() ? table_.order.size() : bound_columns_ - 1;
    if (page_full() && table_.skips_rows()) {
      most_rows_ = run_.rows >= kLongRun ? kLongRun : std::min(2 * most_rows_, kMostRowsWithRuns);
    }
  }
  StartPage();
  return true;
}

void KeyPager::OnTried(bool ok, Duration took, size_t bytes, size_t most_rows) {
  double load = Seconds(took) / 0.2;
  // A small page that is slow may be so for the round trip, and then a smaller one is no quicker.
  if (page_rows_ <= 1000) load = std::min(load, load > 1 ? 1 : 0.5);
  load = std::max({ok ? load : 8, 0.2, static_cast<double>(bytes) / kMaxReadBytes});
  page_rows_ =
      std::clamp<size_t>(static_cast<size_t>(static_cast<double>(page_rows_) / load), 1, most_rows);
  if (!ok) StartPage();
}

void KeyPager::StartPage() {
  limit_ = std::min(page_rows_, most_rows_);
  in_page_ = 0;
  run_ = {};
}

// In the WHERE, a condition that few rows meet would make a page as long as the table.
std::string KeyPager::Statement(std::span<const std::string> last) const {
  // Along the primary key, most values may be long ones of rows that do not match.
  const bool spares = !table_.scan_from.empty() && !table_.where.empty();
  std::string sql;
  for (const KeyPart& part : table_.key) {
    sql += sql.empty() ? "SELECT " : ", ";
    sql += spares ? Cat("CASE WHEN ", table_.where, " THEN ", part.expression, " END")
                  : part.expression;
  }
  for (const OrderColumn& column : table_.order) {
    if (column.selected >= table_.key.size()) sql += ", " + column.expression;
  }
  if (!table_.where.empty()) sql += Cat(", CASE WHEN ", table_.where, " THEN 1 ELSE 0 END");
  return Cat(sql, " FROM ", table_.scan_from.empty() ? table_.from : table_.scan_from, " WHERE ",
             table_.RowsAfter(last.first(bound_columns_), table_.partial_index), " LIMIT ", limit_);
}

bool KeyPager::IsNew(bool matches) {
  const std::string& id = keys_[held_].id;
  if (run_.rows == 0 || id != run_.id) run_ = {id};
  ++run_.rows;
  // One of the rows that the next page skips may match.
  matches |= page_full() && table_.skips_rows();
  return matches && !std::exchange(run_.taken, true);
}

void KeyPager::Visit() {
  const size_t count = std::exchange(held_, 0);
  wanted_ = wanted_ && visit_({keys_.data(), count});
}

Result<uint64_t> KeyPager::Finish() const {
  if (!wanted_) return Error{"the scan was ended early"};
  return found_;
}

}  // namespace keysieve
