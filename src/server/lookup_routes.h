#pragma once

#include "server/http_call.h"

namespace keysieve {

void LookUpOne(const HttpCall& call);
void LookUpMany(const HttpCall& call);
void CheckOne(const HttpCall& call);

}  // namespace keysieve
