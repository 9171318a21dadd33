#include "protocol/key_list.h"

#include <boost/json/basic_parser_impl.hpp>
#include <boost/json/parse.hpp>

#include "base/text.h"
#include "key/composite.h"

namespace keysieve {
namespace {

using boost::json::error_code;
using Text = boost::json::string_view;

// Accepts only an object whose one member is "keys", an array of strings and numbers, or of
// arrays of them.
struct KeyListHandler {
  KeyListHandler(size_t limit, size_t parts) : max_keys(limit), key_parts(parts) {}

  // NOLINTBEGIN(readability-identifier-naming,readability-convert-member-functions-to-static)
  static constexpr size_t max_object_size = 1;
  static constexpr size_t max_array_size = -1;
  static constexpr size_t max_key_size = -1;
  static constexpr size_t max_string_size = -1;

  bool on_object_begin(error_code& error) { return Enter(Place::kStart, Place::kObject, error); }
  bool on_key(Text last, size_t, error_code& error) {
    const bool named_keys = std::exchange(part, {}) + std::string(last) == "keys";
    return Enter(named_keys ? Place::kObject : Place::kNowhere, Place::kMember, error);
  }
  bool on_array_begin(error_code& error) {
    if (place == Place::kArray && key_parts > 1) return Enter(Place::kArray, Place::kKey, error);
    return Enter(Place::kMember, Place::kArray, error);
  }
  bool on_array_end(size_t, error_code& error) {
    if (place != Place::kKey) return Enter(Place::kArray, Place::kEnd, error);
    if (spellings.size() != key_parts) return Reject(error);
    place = Place::kArray;
    return AddKey(JoinSpellings(std::exchange(spellings, {})), error);
  }

  bool on_key_part(Text text, size_t, error_code&) { return Append(text); }
  bool on_string_part(Text text, size_t, error_code&) { return Append(text); }
  bool on_number_part(Text text, error_code&) { return Append(text); }
  bool on_string(Text last, size_t, error_code& error) { return AddValue(last, error); }
  bool on_int64(int64_t, Text last, error_code& error) { return AddValue(last, error); }
  bool on_uint64(uint64_t, Text last, error_code& error) { return AddValue(last, error); }
  bool on_double(double, Text last, error_code& error) { return AddValue(last, error); }
  bool on_bool(bool, error_code& error) { return Reject(error); }
  bool on_null(error_code& error) { return Reject(error); }

  bool on_document_begin(error_code&) { return true; }
  bool on_document_end(error_code&) { return true; }
  bool on_object_end(size_t, error_code&) { return true; }
  bool on_comment_part(Text, error_code&) { return true; }
  bool on_comment(Text, error_code&) { return true; }
  // NOLINTEND(readability-identifier-naming,readability-convert-member-functions-to-static)

  enum class Place { kStart, kObject, kMember, kArray, kKey, kEnd, kNowhere };

  static bool Reject(error_code& error) {
    error = boost::json::error::syntax;
    return false;
  }
  bool Enter(Place from, Place to, error_code& error) {
    return std::exchange(place, to) == from || Reject(error);
  }
  bool Append(Text text) {
    part.append(text.data(), text.size());
    return true;
  }
  bool AddValue(Text last, error_code& error) {
    Append(last);
    if (place == Place::kKey) {
      spellings.push_back(std::exchange(part, {}));
      return spellings.size() <= key_parts || Reject(error);
    }
    // It may be joined already, as /v1/status shows it.
    if (key_parts > 1 && !SplitSpelling(part, key_parts).ok()) return Reject(error);
    return AddKey(std::exchange(part, {}), error);
  }
  bool AddKey(std::string key, error_code& error) {
    keys.push_back(std::move(key));
    return (place == Place::kArray && keys.size() <= max_keys) || Reject(error);
  }

  size_t max_keys;
  size_t key_parts;
  Place place = Place::kStart;
  std::string part;
  std::vector<std::string> spellings;
  std::vector<std::string> keys;
};

}  // namespace

Result<std::vector<std::string>> ParseKeyList(std::string_view json, size_t max_keys,
                                              size_t parts) {
  boost::json::basic_parser<KeyListHandler> parser({}, max_keys, parts);
  error_code error;
  const size_t used = parser.write_some(false, json.data(), json.size(), error);
  KeyListHandler& handler = parser.handler();
  if (handler.keys.size() > max_keys) {
    return Error{Cat("the request is over the limit of ", FormatCount(max_keys), " keys")};
  }
  if (error || used < json.size() || handler.place != KeyListHandler::Place::kEnd) {
    const std::string form =
        parts == 1 ? R"({"keys": [1, "abc"]})"
                   : Cat(R"({"keys": [[7, "abc"]]}, with )", parts, " parts in each key");
    return Error{Cat("the body must be JSON like ", form, "; it differs near byte ", used)};
  }
  return std::move(handler.keys);
}

Result<bool> ParseSwitch(std::string_view json, std::string_view name) {
  constexpr size_t kMaxBytes = 1024;
  boost::json::error_code error;
  const boost::json::value body = boost::json::parse(json.substr(0, kMaxBytes), error);
  const boost::json::value* value =
      body.is_object() ? body.get_object().if_contains(name) : nullptr;
  if (value != nullptr && value->is_bool()) return value->get_bool();
  return Error{Cat("expected the body {\"", name, "\": true} or {\"", name, "\": false}")};
}

}  // namespace keysieve
