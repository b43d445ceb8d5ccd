#include "connectors/clickhouse/router.h"

#define XXH_INLINE_ALL
#include <arrow/vendored/xxhash.h>

#include <algorithm>

#include "base/formatted.h"
#include "connectors/clickhouse/decode.h"
#include "connectors/clickhouse/syntax.h"
#include "data/format_bytes.h"

namespace culvert::clickhouse {
namespace {

using Numbers = std::vector<uint64_t>;

/// As the server reads a sharding key: without its sign, in 32 bits or 64.
void AppendUnsigned(const arrow::Array& array, Numbers& out) {
  VisitInteger(*array.type(), [&]<typename T>(T) {
    using Unsigned = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;
    const T* values = array.data()->GetValues<T>(1);
    for (int64_t row = 0; row < array.length(); ++row) out.push_back(static_cast<Unsigned>(+values[row]));
  });
}

/// Only the server knows all its functions, so it is sent the key's columns and gives the key's values.
Numbers EvaluateOnServer(Client& client, const Load& load, const TableSchema& table, std::span<const Batch> batches) {
  const std::vector<size_t> columns = table.IndexesOf(load.sharding_columns);
  std::vector<Field> fields;
  fields.reserve(columns.size() + 1);
  Strings aliases;  // old servers take no quoted names for data that comes with a query
  for (const size_t column : columns) {
    Field& field = fields.emplace_back(FieldFor(table.columns[column]));
    field.name = Formatted("_culvert_{}", column);
    aliases.push_back(Formatted("{} AS {}", field.name, QuoteName(table.columns[column].name)));
  }
  fields.push_back({"_culvert_row", Type::Parse("UInt32")});
  std::string blocks;
  uint32_t rows = 0;
  for (const Batch& batch : batches) {
    arrow::ArrayVector arrays;
    for (const size_t column : columns) arrays.push_back(batch.rows->column(static_cast<int>(column)));
    std::vector<uint32_t> numbers(batch.size());
    std::ranges::generate(numbers, [&] { return rows++; });
    arrays.push_back(std::make_shared<arrow::UInt32Array>(batch.size(), arrow::Buffer::FromVector(std::move(numbers))));
    EncodeBlock(fields, arrays, load.rules, blocks);  // a row that does not fit is refused by whichever shard gets it
  }
  const std::string sql = Formatted(
      "SELECT _culvert_row, if(toTypeName({0}) LIKE '%64%', toUInt64({0}), toUInt64(toUInt32({0}))) FROM (SELECT "
      "_culvert_row, {1} FROM _rows)",
      load.sharding_key, Join(aliases, ", "));
  const auto define = [](const Field& field) { return field.name + " " + field.type.name; };
  const TableSchema answer{.id = TableId{}, .columns = {MakeColumn("row", "UInt32"), MakeColumn("key", "UInt64")}};
  BlockReader reader(client.SelectFrom(sql, Join(fields, ", ", define), blocks), answer, {});
  Numbers keys(rows);
  while (const auto block = reader.Next()) {
    const auto& places = As<arrow::UInt32Array>(*block->batch.rows->column(0));
    const auto& values = As<arrow::UInt64Array>(*block->batch.rows->column(1));
    for (int64_t i = 0; i < places.length(); ++i) keys.at(places.Value(i)) = values.Value(i);
    rows -= places.length();
  }
  if (rows != 0) throw Error(Code::kFailed, "the server left out rows when it worked out their shards");
  return keys;
}

/// Lamping and Veach's jump hash, which ClickHouse has as jumpConsistentHash.
uint64_t Jump(uint64_t key, uint64_t slots) {
  uint64_t slot = 0;
  for (uint64_t next = 0; next < slots;) {
    slot = next;
    key = key * 2862933555777941757 + 1;
    next = static_cast<uint64_t>(static_cast<double>(slot + 1) * (0x1p31 / static_cast<double>((key >> 33) + 1)));
  }
  return slot;
}

/// For each row, a number whose remainder by `slots` is its slot.
Numbers KeysOf(Clients& clients, const Load& load, const TableSchema& table, std::span<const Batch> batches,
               size_t slots) {
  const int column = static_cast<int>(table.IndexOf(load.sharding_columns[0]));
  const bool is_plain =
      Unquote(load.sharding_key) == load.sharding_columns[0] && arrow::is_integer(table.columns[column].type->id());
  Numbers keys;
  if (load.sharding == Sharding::kTable && !is_plain) {
    const Shard& shard = load.shards[batches[0].size() % load.shards.size()];
    clients.OnAny(shard.replicas, [&](Client& client) { keys = EvaluateOnServer(client, load, table, batches); });
    return keys;
  }
  for (const Batch& batch : batches) {
    const ArrayPtr values = batch.rows->column(column);
    if (load.sharding == Sharding::kTable) {
      const size_t first = keys.size();
      AppendUnsigned(*values, keys);
      for (int64_t row = 0; row < batch.size(); ++row) keys[first + row] *= values->IsValid(row) ? 1 : 0;
      continue;
    }
    const TextColumn texts = FormatBytes(*values);
    for (const Cell text : texts.cells) {
      const uint64_t hash = XXH64(text.data(), text.size(), 0);
      keys.push_back(load.sharding == Sharding::kModulo ? hash & INT64_MAX : Jump(hash, slots));
    }
  }
  return keys;
}

}  // namespace

std::vector<std::vector<Batch>> Route(Clients& clients, const Load& load, const TableSchema& table,
                                      std::span<const Batch> batches, const std::string& mark) {
  if (load.shards.size() == 1) return {{batches.begin(), batches.end()}};
  std::vector<size_t> slots;
  for (size_t shard = 0; shard < load.shards.size(); ++shard)
    slots.insert(slots.end(), load.shards[shard].weight, shard);
  if (slots.empty()) throw Error(Code::kFailed, "every shard has the weight 0");
  const bool is_even = load.sharding == Sharding::kEven;
  const Numbers keys = is_even ? Numbers() : KeysOf(clients, load, table, batches, slots.size());
  uint64_t turn = is_even ? XXH64(mark.data(), mark.size(), 0) % slots.size() : 0;
  std::vector<std::vector<Batch>> parts(load.shards.size());
  for (const Batch& batch : batches) {
    std::vector<std::vector<int64_t>> rows(parts.size());
    for (int64_t row = 0; row < batch.size(); ++row, ++turn)
      rows[slots[(is_even ? turn : keys[turn]) % slots.size()]].push_back(row);
    for (size_t shard = 0; shard < parts.size(); ++shard) {
      if (!rows[shard].empty()) parts[shard].push_back(batch.Take(rows[shard]));
    }
  }
  return parts;
}

}  // namespace culvert::clickhouse
