#include "db/mysql/decompress.h"

#include <zlib.h>
#include <zstd.h>

#include <memory>

#include "base/byte_reader.h"
#include "base/text.h"

namespace keysieve::mysql {

Result<std::string> InflateMariadb(std::string_view compressed) {
  constexpr uint8_t kZlib = 0x80;  // The low three bits are the width of the length.
  constexpr uint64_t kBestZlibRatio = 1032;
  ByteReader reader(compressed);
  const uint8_t header = reader.Byte();
  uLongf length = reader.Big(header & 7);
  const std::string_view data = reader.Rest();
  if ((header & ~7) != kZlib || length > std::min(kMaxEventBytes, data.size() * kBestZlibRatio)) {
    return Error{"a compressed event has a header that is not understood"};
  }
  std::string bytes(length, '\0');
  if (uncompress(reinterpret_cast<Bytef*>(bytes.data()), &length,
                 reinterpret_cast<const Bytef*>(data.data()), data.size()) != Z_OK ||
      length != bytes.size()) {
    return Error{"a compressed event is damaged"};
  }
  return bytes;
}

Status StreamZstd(std::string_view compressed,
                  const std::function<Status(std::string_view)>& take) {
  // Kept, because making them costs more than a small transaction does.
  thread_local const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(),
                                                                                  ZSTD_freeDCtx);
  thread_local std::string piece(ZSTD_DStreamOutSize(), '\0');
  ZSTD_DCtx_reset(context.get(), ZSTD_reset_session_only);
  ZSTD_inBuffer input{compressed.data(), compressed.size(), 0};
  for (;;) {
    ZSTD_outBuffer output{piece.data(), piece.size(), 0};
    const size_t result = ZSTD_decompressStream(context.get(), &output, &input);
    if (ZSTD_isError(result) != 0) {
      return Error{Cat("a compressed transaction is damaged: ", ZSTD_getErrorName(result))};
    }
    KS_TRY(take({piece.data(), output.pos}));
    // MySQL flushes its frame without always ending it.
    if (input.pos == input.size && output.pos < output.size) return {};
  }
}

}  // namespace keysieve::mysql
