#include "data/row_keys.h"

#include <algorithm>
#include <unordered_set>

#include "data/format_column.h"

namespace culvert {

TextColumn EncodeKeys(const Batch& batch, const std::vector<size_t>& key) {
  std::vector<TextColumn> parts;
  parts.reserve(key.size());
  for (const size_t column : key) parts.push_back(FormatText(*batch.rows->column(static_cast<int>(column))));
  TextColumnBuilder builder;
  for (int64_t row = 0; row < batch.size(); ++row) {
    for (const auto& part : parts) {  // neither byte occurs in UTF-8
      builder.text().append(part.cells[row]) += IsNull(part.cells[row]) ? '\xFE' : '\xFF';
    }
    builder.EndValue();
  }
  return builder.Finish(nullptr);
}

std::vector<Batch> PartitionByKey(const Batch& batch, const std::vector<size_t>& key, size_t parts) {
  const TextColumn keys = EncodeKeys(batch, key);
  std::vector<std::vector<int64_t>> rows(parts);
  for (int64_t row = 0; row < batch.size(); ++row) rows[std::hash<Cell>{}(keys.cells[row]) % parts].push_back(row);
  std::vector<Batch> batches;
  batches.reserve(parts);
  for (const auto& part : rows) batches.push_back(batch.Take(part));
  return batches;
}

NetChanges ReduceByKey(const Batch& batch, const std::vector<size_t>& key) {
  const TextColumn keys = EncodeKeys(batch, key);
  std::unordered_set<Cell> seen(batch.size());
  std::vector<int64_t> removed;
  std::vector<int64_t> upserted;
  for (int64_t row = batch.size() - 1; row >= 0; --row) {
    if (seen.insert(keys.cells[row]).second) (batch.removes(row) ? removed : upserted).push_back(row);
  }
  std::ranges::reverse(removed);
  std::ranges::reverse(upserted);
  return {batch.Take(removed), std::ssize(upserted) == batch.size() ? batch : batch.Take(upserted)};
}

}  // namespace culvert
