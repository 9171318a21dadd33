#include <csv.h>

#include <algorithm>

#include "base/text.h"
#include "tool/input.h"

namespace keysieve {
namespace {

using Record = std::vector<std::string>;

constexpr size_t kMaxLinesBeforeHeader = 30;

class CsvParser {
 public:
  CsvParser(char separator, bool trims) {
    csv_init(&parser_, CSV_STRICT | CSV_STRICT_FINI);  // Or a stray quote could swallow rows.
    csv_set_delim(&parser_, separator);
    csv_set_blk_size(&parser_, 64 << 10);
    if (trims) {
      csv_set_space_func(&parser_, [](unsigned char c) { return c == ' ' ? 1 : 0; });
    } else {
      csv_set_space_func(&parser_, [](unsigned char) { return 0; });
    }
  }
  CsvParser(const CsvParser&) = delete;
  ~CsvParser() { csv_free(&parser_); }

  // Returns the records that `text` completes.
  Result<std::vector<Record>> Parse(std::string_view text, bool last) {
    const auto on_field = [](void* bytes, size_t size, void* self) {
      static_cast<CsvParser*>(self)->record_.emplace_back(static_cast<char*>(bytes), size);
    };
    const auto on_record = [](int /*terminator*/, void* self) {
      auto& parser = *static_cast<CsvParser*>(self);
      parser.records_.push_back(std::exchange(parser.record_, {}));
    };
    if (csv_parse(&parser_, text.data(), text.size(), on_field, on_record, this) != text.size() ||
        (last && csv_fini(&parser_, on_field, on_record, this) != 0)) {
      return Error{"a quote is not closed, or is inside a value and not doubled"};
    }
    if (parser_.entry_pos > kMaxInputKeyBytes + 1 || record_.size() > kMaxInputKeyBytes) {
      return Error{"a field is over the limit of 1 MiB, or its quote is not closed"};
    }
    return std::exchange(records_, {});
  }

  size_t unreturned() const { return records_.size(); }

 private:
  csv_parser parser_{};
  Record record_;
  std::vector<Record> records_;
};

struct Header {
  // Spreadsheets pad a title with empty cells.
  size_t width() const { return names.size() - std::ranges::count(names, ""); }

  Record names;
  size_t column = 0;
  char separator = ',';
  bool padded = false;   // As in "id, email".
  bool repeats = false;  // Several columns have the name.
  size_t end = 0;        // In the text.
};

std::optional<Header> ReadHeader(std::string_view line, char separator, const std::string& column) {
  auto records = CsvParser(separator, /*trims=*/true).Parse(line, /*last=*/true);
  if (!records.ok() || records->empty()) return std::nullopt;
  Header header{.names = std::move(records->front()), .separator = separator};
  const bool exact = std::ranges::count(header.names, column) > 0;
  const auto matches = [&](const std::string& name) {
    return exact ? name == column : EqualsIgnoringCase(Trim(name), Trim(column));
  };
  header.column = std::ranges::find_if(header.names, matches) - header.names.begin();
  if (header.column == header.names.size()) return std::nullopt;
  header.repeats = std::ranges::count_if(header.names, matches) > 1;
  header.padded = line.find(Cat(separator, ' ')) != std::string::npos ||
                  line.find(Cat(' ', separator)) != std::string::npos;
  return header;
}

// Of the first lines that have the column's name, the first with several fields: a title has one.
Result<Header> FindHeader(Input& input, const std::string& column, std::string& text, bool& more) {
  std::optional<Header> best;
  size_t start = 0;
  std::string first_line;
  for (size_t lines = 0; lines < kMaxLinesBeforeHeader && (more || start < text.size());) {
    const size_t end = std::min(text.find_first_of("\r\n", start), text.size());
    if (end - start > kMaxInputKeyBytes)
      return Error{input.name() + " has a line over the limit of 1 MiB"};
    if (end == text.size() && more) {
      KS_ASSIGN(more, input.ReadMore(text));
      continue;
    }
    std::string_view line = std::string_view(text).substr(start, end - start);
    if (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
    if (!line.empty() && lines++ == 0) first_line = line.substr(0, 200);
    for (const char separator : {',', ';', '\t', '|'}) {
      auto header = ReadHeader(line, separator, column);
      if (!header || (best && header->width() <= best->width())) continue;
      if (best && best->width() > 1 && best->end != end) {
        if (separator != best->separator || header->column == best->column) continue;
        return Error{Cat(input.name(), " has two lines that could be the header with ", column,
                         "; remove all that is above the header, and name its columns")};
      }
      best = std::move(header);
      best->end = end;
    }
    start = end + 1;
  }
  if (best && best->repeats) return Error{Cat(input.name(), " has several columns named ", column)};
  if (best) return *best;
  if (first_line.empty()) return Error{input.name() + " is empty"};
  return Error{Cat(input.name(), " has no header with the column ", Quote(column, '"'),
                   "; its first line is: ", first_line)};
}

}  // namespace

Status ReadColumn(Input& input, const std::string& column, const KeysVisitor& visit) {
  std::string text;
  bool more = true;
  KS_ASSIGN(const Header header, FindHeader(input, column, text, more));
  text.erase(0, header.end);
  CsvParser parser(header.separator, header.padded);
  uint64_t rows = 0;
  const auto problem = [&](uint64_t row, std::string_view what) {
    return Error{Cat(input.name(), ", row ", row, " below the header: ", what)};
  };
  for (;;) {
    const auto records = parser.Parse(text, !more);
    if (!records.ok()) return problem(rows + parser.unreturned() + 1, records.error().message);
    std::vector<std::string_view> keys;
    for (const Record& record : *records) {
      ++rows;
      size_t used = record.size();
      while (used > 0 && Trim(record[used - 1]).empty()) --used;
      if (used == 0 || (record == header.names && header.width() > 1)) continue;
      if (used > header.names.size() || record.size() <= header.column) {
        return problem(
            rows, Cat("it has ", record.size(), " fields and the header has ", header.names.size(),
                      "; quote values that hold the separator, and remove notes"));
      }
      const std::string& key = record[header.column];
      if (key.size() > kMaxInputKeyBytes)
        return problem(rows, "its key is over the limit of 1 MiB");
      if (!Trim(key).empty()) keys.emplace_back(key);
    }
    input.CheckEncoding(keys);
    KS_TRY(visit(keys));
    if (!more) return {};
    text.clear();
    KS_ASSIGN(more, input.ReadMore(text));
  }
}

}  // namespace keysieve
