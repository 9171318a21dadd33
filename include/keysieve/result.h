#pragma once

#include <optional>
#include <string>
#include <utility>
#include <variant>

namespace keysieve {

// The message is for people. It says what failed, on what and, where that is known, what to do
// about it. Code goes by the kind.
struct Error {
  enum class Kind {
    kOther,
    kLocked,          // Another session has locked the table.
    kBadCertificate,  // A server's.
    kNoConnection,    // So nothing was sent to the database.
  };

  std::string message;
  Kind kind = Kind::kOther;
};

// Change the tag with Error's layout, so that a program which was compiled with another one fails
// to find the library's functions.
class [[nodiscard, gnu::abi_tag("kinds")]] Status {
 public:
  Status() = default;
  Status(Error error) : error_(std::move(error)) {}

  bool ok() const { return !error_.has_value(); }
  // Requires !ok().
  const Error& error() const { return error_.value(); }

 private:
  std::optional<Error> error_;
};

template <typename T>
class [[nodiscard, gnu::abi_tag("kinds")]] Result {
 public:
  template <typename U = T>
    requires std::is_convertible_v<U, T>
  Result(U&& value) : state_(std::in_place_index<0>, std::forward<U>(value)) {}
  Result(Error error) : state_(std::in_place_index<1>, std::move(error)) {}

  bool ok() const { return state_.index() == 0; }
  // Requires !ok().
  const Error& error() const { return std::get<1>(state_); }
  Status status() const { return ok() ? Status() : Status(error()); }

  // These require ok().
  T& operator*() { return std::get<0>(state_); }
  const T& operator*() const { return std::get<0>(state_); }
  T* operator->() { return &**this; }
  const T* operator->() const { return &**this; }

 private:
  std::variant<T, Error> state_;
};

}  // namespace keysieve
