#pragma once

#include <span>
#include <string>
#include <vector>

#include "db/table.h"

namespace keysieve {

// One pass over a table's keys in the order of an index, with a statement for each page. While
// NextPage(), the caller runs Statement(). For each row it fills in slot() and calls Add(), and it
// keeps the values of a row that fills its page. Then it returns Finish().
//
// Not every database finds a range of several columns in its index. So after (a, b) come the pages
// of "first = a AND second > b", and then those of "first > a".
class KeyPager {
 public:
  // Keys are visited after each page, and within one whenever `keys_per_visit` are waiting.
  KeyPager(const SqlTable& table, const Source::KeyVisitor& visit, size_t page_rows,
           size_t keys_per_visit = SIZE_MAX);

  bool NextPage();
  // An ALTER, and all queries behind it, wait for a statement of ours to end. So after each try of
  // a page, this sizes the next ones to take 200 ms. One that has failed starts anew.
  void OnTried(bool ok, Duration took, size_t bytes, size_t most_rows);

  // How many of the table's `order` columns this page's statement has a value for.
  size_t bound_columns() const { return bound_columns_; }
  // `last` is the SQL for those columns in the last row that filled a page. The statement selects
  // the key's parts, any other `order` columns, and under a condition, 1 if the row meets it.
  std::string Statement(std::span<const std::string> last) const;

  Key& slot() {
    if (held_ == keys_per_visit_) Visit();
    if (held_ == keys_.size()) keys_.emplace_back();
    return keys_[held_];
  }
  void Add(bool matches) {
    ++in_page_;
    if (!(table_.unique ? matches : IsNew(matches))) return;
    ++held_;
    ++found_;
  }
  // The number of keys.
  Result<uint64_t> Finish() const;

  bool page_full() const { return in_page_ == limit_; }
  bool wanted() const { return wanted_; }

 private:
  void StartPage();
  bool IsNew(bool matches);
  void Visit();

  // The latest rows, which have one key.
  struct Run {
    std::string id;
    size_t rows = 0;
    bool taken = false;
  };

  const SqlTable& table_;
  const Source::KeyVisitor& visit_;
  const size_t keys_per_visit_;
  size_t page_rows_;  // As the caller wants it.
  size_t most_rows_;  // As the runs allow.
  size_t limit_ = 0;
  std::vector<Key> keys_;  // Reused, so that their strings are too.
  size_t held_ = 0;
  size_t in_page_ = 0;
  size_t bound_columns_ = 0;
  uint64_t found_ = 0;
  Run run_;
  bool started_ = false;
  bool wanted_ = true;
};

}  // namespace keysieve
