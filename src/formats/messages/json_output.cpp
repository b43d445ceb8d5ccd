// Rows as JSON messages, plain or in an envelope.

#include "base/formatted.h"
#include "data/json_rows.h"
#include "formats/messages/codecs.h"

namespace culvert::messages {
namespace {

/// The text around a row.
struct Frame {
  std::string before;
  std::string after;
};

Frame SeaTunnelFrame(Kind kind, bool removes) {
  if (kind != Kind::kDebezium) return {R"({"data":)", removes ? R"(,"type":"DELETE"})" : R"(,"type":"INSERT"})"};
  return removes ? Frame{R"({"before":)", R"(,"after":null,"op":"d"})"}
                 : Frame{R"({"before":null,"after":)", R"(,"op":"c"})"};
}

Frame MakersFrame(Kind kind, const TableSchema& table, bool removes) {
  const TableId& id = table.id;
  const std::string names = Formatted(R"("database":{},"table":{})",
                                      DumpLossy(TableId{id.database, id.schema}.ToString()), DumpLossy(id.table));
  const std::string key = DumpLossy(table.primary_key);
  if (kind == Kind::kCanal) {
    return {R"({"data":[)", Formatted(R"(],"type":"{}",{},"pkNames":{},"isDdl":false,"old":null}})",
                                      removes ? "DELETE" : "INSERT", names, key)};
  }
  if (kind == Kind::kMaxwell) {
    return {
        Formatted(R"({{{},"type":"{}","primary_key_columns":{},"data":)", names, removes ? "delete" : "insert", key),
        "}"};
  }
  if (kind == Kind::kOgg) {
    return {Formatted(R"({{"table":{},"op_type":"{}","primary_keys":{},"{}":)", DumpLossy(id.ToString()),
                      removes ? "D" : "I", key, removes ? "before" : "after"),
            "}"};
  }
  Frame frame = SeaTunnelFrame(kind, removes);
  const Json source{{"db", id.database}, {"schema", id.schema}, {"table", id.table}};
  frame.after.insert(frame.after.size() - 1, R"(,"source":)" + DumpLossy(source));
  return frame;
}

}  // namespace

Encoder MakeJsonEncoder(const Format& format, const TableSchema& table, bool is_key) {
  if (is_key || !format.has_changes())
    return [table](const Batch& batch, RowErrors& /*errors*/) { return FormatJsonRows(table, *batch.rows); };
  const auto frame = [&](bool removes) {
    return format.is_seatunnel ? SeaTunnelFrame(format.kind, removes) : MakersFrame(format.kind, table, removes);
  };
  return [table, adding = frame(false), removing = frame(true)](const Batch& batch, RowErrors& /*errors*/) {
    const TextColumn objects = FormatJsonRows(table, *batch.rows);
    TextColumnBuilder messages;
    for (int64_t row = 0; row < batch.size(); ++row, messages.EndValue()) {
      const Frame& around = batch.removes(row) ? removing : adding;
      messages.text().append(around.before).append(objects.cells[row]).append(around.after);
    }
    return messages.Finish(nullptr);
  };
}

}  // namespace culvert::messages
