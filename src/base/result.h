#pragma once

#include "keysieve/result.h"

// Returns the error of a failed Status or Result from the enclosing function.
#define KS_TRY(expression)                                       \
  do {                                                           \
    if (const auto& ks_result = (expression); !ks_result.ok()) { \
      return ks_result.error();                                  \
    }                                                            \
  } while (false)

// KS_ASSIGN(auto value, Compute()) declares or assigns `value`, or returns the error.
#define KS_ASSIGN(target, expression) KS_ASSIGN_AT(target, expression, __LINE__)
#define KS_ASSIGN_AT(target, expression, line) KS_ASSIGN_VIA(target, expression, line)
#define KS_ASSIGN_VIA(target, expression, line)                \
  auto ks_result_##line = (expression);                        \
  if (!ks_result_##line.ok()) return ks_result_##line.error(); \
  target = std::move(*ks_result_##line)  // NOLINT(bugprone-macro-parentheses): a declaration
