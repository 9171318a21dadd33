#include "conversation.h"
#include "server/catalog.h"
#include "target.h"

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  keysieve::Converse(keysieve::NewRespSession, keysieve::AsText(data, size));
  return 0;
}
