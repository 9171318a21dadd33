#include "attack/demo_table.h"

#include <cerrno>
#include <cstdlib>
#include <fstream>

#include "base/text.h"

namespace keysieve {
namespace {

constexpr std::string_view kRandomCoupon = "hex(randomblob(5)), 5 + abs(random() % 95)";

}  // namespace

Result<std::unique_ptr<DemoTable>> DemoTable::Create(int64_t rows) {
  std::error_code error;
  std::string folder = std::filesystem::temp_directory_path(error) / "keysieve-demo-XXXXXX";
  if (error || mkdtemp(folder.data()) == nullptr) {
    return Error{Cat("cannot make a temporary folder: ", ErrnoText(error ? error.value() : errno),
                     "; check TMPDIR")};
  }
  std::unique_ptr<DemoTable> table(new DemoTable(folder));
  std::ofstream(table->path()).close();
  KS_ASSIGN(table->connection_, sqlite::Connection::Open(table->path(), std::chrono::seconds(10)));
  KS_TRY(table->connection_->Execute(
      Cat("PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF;"
          "CREATE TABLE coupons (id INTEGER PRIMARY KEY, code TEXT, amount INTEGER);"
          "WITH RECURSIVE ids(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM ids WHERE id < ",
          rows, ") INSERT INTO coupons SELECT id, ", kRandomCoupon, " FROM ids")));
  table->committed_ = rows;
  return table;
}

DemoTable::~DemoTable() {
  connection_.reset();
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

Status DemoTable::InsertOne() {
  KS_TRY(connection_->Query(Cat("INSERT INTO coupons (code, amount) VALUES (", kRandomCoupon, ")"),
                            {}, nullptr));
  ++committed_;
  return {};
}

Result<std::unordered_map<int64_t, std::string>> DemoTable::Rows() {
  std::unordered_map<int64_t, std::string> rows;
  KS_TRY(connection_->Query(
      "SELECT id, json_object('id', id, 'code', code, 'amount', amount) FROM coupons", {},
      [&](const sqlite::Row& row) { rows.emplace(row.integer(0), row.text(1)); }));
  return rows;
}

}  // namespace keysieve
