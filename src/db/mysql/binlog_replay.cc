#include "db/mysql/binlog_replay.h"

#include "base/byte_writer.h"
#include "base/text.h"
#include "db/mysql/binlog_stream.h"

namespace keysieve::mysql {
namespace {

BinlogBookmark Decode(std::string_view bytes) {
  ByteReader fields(bytes);
  return {.server = std::string(fields.Sized()),
          .position = {std::string(fields.Sized()), fields.Little(8)},
          .file_time = fields.Little(8),
          .unlogged_position = std::string(fields.Sized())};
}

}  // namespace

std::string BinlogBookmark::Encode() const {
  ByteWriter out;
  out.Sized(server).Sized(position.file).Little(position.offset).Little(file_time);
  return out.Sized(unlogged_position).bytes();
}

Status ReplayBinlog(Client& client, const TableSpec& spec, const std::string& bookmark,
                    ChangeSink& sink, const std::stop_token& stop) {
  const BinlogBookmark from = Decode(bookmark);
  const Endpoint& endpoint = client.endpoint();
  KS_ASSIGN(const Table table, client.Describe(spec));
  KS_ASSIGN(const auto connection, client.Connect());
  const std::stop_callback interrupt(stop, [&] { connection->Interrupt(); });
  if (connection->identity() != from.server) return Error{"it is of another server"};
  KS_ASSIGN(const Role role, ReadRole(*connection, endpoint));
  if (role.could_hide_writes) {
    return Error{"with log_replica_updates off, the server may have applied writes unseen"};
  }
  if (role.unlogged_position != from.unlogged_position) {
    return Error{"the server has applied writes that its binlog lacks"};
  }
  KS_ASSIGN(const BinlogHead head, ReadHead(*connection));
  if (head.position < from.position) return Error{"the binlog was reset"};
  if (from.position.offset > UINT32_MAX) return Error{"no dump can start past 4 GiB of a file"};

  Dispatcher dispatcher;
  dispatcher.Expect(sink, table.name);
  dispatcher.Begin(sink, {table.name, connection->server().names_ignore_case, table.key_column});
  BinlogDecoder decoder(from.position, dispatcher);
  decoder.ExpectResume(from.file_time);
  auto event = OpenDump(*connection, from.position, endpoint.timeout / 4);
  for (; event.ok(); event = connection->ReadEvent()) {
    KS_TRY(decoder.Decode(*event));
    const bool in_a_known_file = !decoder.resuming() && decoder.file_time() != 0;
    if (dispatcher.empty() || (in_a_known_file && !(decoder.position() < head.position))) return {};
  }
  return Error{Cat("the binlog cannot be read from there (", event.error().message, ")")};
}

}  // namespace keysieve::mysql
