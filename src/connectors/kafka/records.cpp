#include "connectors/kafka/records.h"

#include <algorithm>

#include "base/formatted.h"
#include "data/calendar.h"
#include "data/cast.h"
#include "data/format_bytes.h"
#include "io/code_points.h"

namespace culvert::kafka {
namespace {

/// At most so much goes to the lengths and headers of a batch with one record, and of each of its headers.
constexpr int64_t kFramingBytes = 90;
constexpr int64_t kHeaderFramingBytes = 10;

TableSchema Part(TableSchema table, const std::vector<size_t>& columns) {
  table.Project(columns);
  return table;
}

int64_t BytesOf(const Record& record) {
  int64_t bytes = kFramingBytes + std::ssize(record.key) + std::ssize(record.value);
  for (const auto& header : record.headers)
    bytes += kHeaderFramingBytes + std::ssize(header.name) + std::ssize(header.value);
  return bytes;
}

/// Java's String.hashCode, which runs over UTF-16.
uint32_t JavaHash(std::string_view text) {
  uint32_t hash = 0;
  for (const char16_t unit : ToUtf16(text)) hash = 31 * hash + unit;
  return hash;
}

/// A whole number is milliseconds since 1970.
void AddTimes(const ArrayPtr& values, Records& records, const ColumnErrors& errors) {
  const bool is_time = values->type_id() == arrow::Type::TIMESTAMP;
  const bool is_count = arrow::is_integer(values->type_id());
  const ArrayPtr times =
      is_time ? values : CastColumn(values, {.type = is_count ? arrow::int64() : InstantType()}, errors);
  const int64_t unit = is_count ? 1 : PowerOfTen(FractionDigits(*times->type()) - 3);
  for (int64_t row = 0; row < times->length(); ++row) {
    if (times->IsNull(row)) continue;
    records.items[row].millis = times->data()->GetValues<int64_t>(1)[row] / unit;
    if (records.items[row].millis <= 0)
      errors.Add(row, FormatText(*values->Slice(row, 1)).cells[0],
                 "is not after the start of 1970, as a record's time must be");
  }
}

}  // namespace

RecordMaker::RecordMaker(const RunContext& context, const SinkSettings& settings, const TableSchema& table,
                         Topics& topics)
    : settings_(settings), table_(table), topics_(topics), shape_(settings.ShapeOf(table)) {
  encode_value_ = messages::MakeEncoder(shape_.format, Part(table, shape_.value_columns), /*is_key=*/false,
                                        shape_.topic + "-value", context.cancel);
  if (shape_.key_columns.empty()) return;
  encode_key_ =
      messages::MakeEncoder(shape_.has_plain_key ? messages::Format{messages::Kind::kWhole} : shape_.format,
                            Part(table, shape_.key_columns), /*is_key=*/true, shape_.topic + "-key", context.cancel);
}

std::vector<Cell> RecordMaker::Encode(const messages::Encoder& encoder, const std::vector<size_t>& columns,
                                      const Batch& batch, Records& records, RowErrors& errors) const {
  if (columns.empty()) return std::vector<Cell>(batch.size());
  const Batch part{.rows = Unwrap(batch.rows->SelectColumns({columns.begin(), columns.end()})), .kinds = batch.kinds};
  RowErrors found;
  TextColumn& encoded = records.storage.emplace_back(encoder(part, found));
  for (auto& error : found) error.column = static_cast<int>(columns[error.column]);
  errors.append_range(found);
  return std::move(encoded.cells);
}

void RecordMaker::AddHeaders(size_t column, const Batch& batch, Records& records) const {
  const ArrayPtr values = batch.rows->column(static_cast<int>(column));
  const auto cells = [&](const arrow::Array& array) {
    return std::move(records.storage.emplace_back(FormatBytes(array)).cells);
  };
  if (values->type_id() != arrow::Type::MAP) {
    for (auto [record, cell] : std::views::zip(records.items, cells(*values)))
      record.headers.push_back({table_.columns[column].name, cell});
    return;
  }
  const auto& maps = As<arrow::MapArray>(*values);
  const int64_t first = maps.value_offset(0);
  const int64_t count = maps.value_offset(maps.length()) - first;
  const std::vector<Cell> names = cells(*maps.keys()->Slice(first, count));
  const std::vector<Cell> items = cells(*maps.items()->Slice(first, count));
  for (int64_t row = 0; row < maps.length(); ++row) {
    for (int64_t item = maps.value_offset(row); maps.IsValid(row) && item < maps.value_offset(row + 1); ++item)
      records.items[row].headers.push_back({names[item - first], items[item - first]});
  }
}

int32_t RecordMaker::PartitionOf(Cell message, const Topics::Facts& topic) const {
  const Strings& texts = settings_.assigned_texts;
  if (settings_.partition >= 0 || texts.empty()) return settings_.partition;
  const auto found = std::ranges::find_if(texts, [&](const std::string& text) { return message.contains(text); });
  const int64_t others = topic.partitions - std::ssize(texts);
  const bool is_assigned = found != texts.end() || others == 0;
  return static_cast<int32_t>((found - texts.begin()) + (is_assigned ? 0 : (JavaHash(message) & 0x7FFFFFFF) % others));
}

void RecordMaker::Address(const Batch& batch, Records& records, RowErrors& errors) {
  const int column = shape_.topic_column ? static_cast<int>(*shape_.topic_column) : -1;
  const TextColumn names = column < 0 ? TextColumn{} : FormatText(*batch.rows->column(column));
  const Topics::Facts* topic = column < 0 ? &topics_.Open(shape_.topic) : nullptr;
  for (auto [row, record] : std::views::enumerate(records.items)) {
    if (column >= 0 && (topic == nullptr || topic->name != names.cells[row])) {
      if (!IsTopicName(names.cells[row])) {
        const char* reason = IsNull(names.cells[row]) ? "is NULL, which names no topic" : "is no topic's name";
        ColumnErrors{errors, column, kTopicNameRule}.Add(row, names.cells[row], reason);
        continue;
      }
      topic = &topics_.Open(names.cells[row]);
    }
    record.topic = &topic->name;
    record.partition = PartitionOf(record.value, *topic);
    const auto refuse = [&](std::string reason, const char* hint) {
      errors.push_back({.row = row, .reason = std::move(reason), .hint = hint});
    };
    if (const int64_t most = std::min(topic->most_bytes, topics_.sizes().buffer_bytes); BytesOf(record) > most) {
      refuse(Formatted("its record has {} bytes, and topic '{}' takes {}", BytesOf(record), topic->name, most),
             "raise the topic's max.message.bytes");
    } else if (topic->is_compacted && IsNull(record.key)) {
      refuse(Formatted("it has no key, and topic '{}' is compacted", topic->name), "set partition_key_fields");
    } else if (record.partition == topic->partitions) {
      refuse("it holds no text of assign_partitions, and no partition is left for the rest", "add a partition");
    }
  }
}

Records RecordMaker::Make(const Batch& batch, std::vector<CheckedBatch>& refused) {
  Records records{std::vector<Record>(batch.size())};
  RowErrors errors;
  const std::vector<Cell> keys = Encode(encode_key_, shape_.key_columns, batch, records, errors);
  const std::vector<Cell> values = Encode(encode_value_, shape_.value_columns, batch, records, errors);
  const bool has_tombstones = !settings_.access.is_seatunnel && !shape_.format.has_changes();
  for (auto [row, record] : std::views::enumerate(records.items)) {
    record.key = keys[row];
    if (!has_tombstones || !batch.removes(row)) record.value = values[row];
  }
  for (const size_t column : shape_.header_columns) AddHeaders(column, batch, records);
  if (shape_.time_column) {
    const int column = static_cast<int>(*shape_.time_column);
    AddTimes(batch.rows->column(column), records, {errors, column});
  }
  Address(batch, records, errors);
  for (const auto& error : errors) records.items[error.row].topic = nullptr;
  for (int64_t row = 1; has_tombstones && row < std::ssize(batch.kinds); ++row) {  // an update that keeps its key
    Record& before = records.items[row - 1];
    const Record& after = records.items[row];
    if (batch.kind(row - 1) == RowKind::kUpdateBefore && before.topic == after.topic && before.key == after.key)
      before.topic = nullptr;
  }
  std::erase_if(records.items, [](const Record& record) { return record.topic == nullptr; });
  if (!errors.empty()) refused.push_back({batch, std::move(errors)});
  return records;
}

}  // namespace culvert::kafka
