#include "data/batch.h"

#include <arrow/array/concatenate.h>
#include <arrow/compute/api_vector.h>
#include <arrow/datum.h>

namespace culvert {
namespace {

template <typename T>
std::vector<T> SliceOf(const std::vector<T>& items, int64_t offset, int64_t length) {
  if (items.empty()) return {};
  return {items.begin() + offset, items.begin() + offset + length};
}

template <typename T>
std::vector<T> TakeOf(const std::vector<T>& items, const std::vector<int64_t>& indexes) {
  std::vector<T> taken;
  if (items.empty()) return taken;
  taken.reserve(indexes.size());
  for (const int64_t index : indexes) taken.push_back(items[index]);
  return taken;
}

/// Arrow's own ReferencedBufferSize builds arrays to answer, which is too slow to ask of every batch.
int64_t BytesOf(const arrow::ArrayData& data, int64_t first, int64_t count) {
  const arrow::Type::type id = data.type->id();
  if (count == 0) return 0;
  if (arrow::is_binary_like(id) || arrow::is_list_like(id)) {
    const int32_t* offsets = data.GetValues<int32_t>(1) + first;
    const int64_t inner = offsets[count] - offsets[0];
    return count * 4 + (data.child_data.empty() ? inner : BytesOf(*data.child_data[0], offsets[0], inner));
  }
  int64_t bytes = count * std::max(data.type->byte_width(), 0);
  for (const auto& field : data.child_data) bytes += BytesOf(*field, data.offset + first, count);
  return bytes;
}

}  // namespace

int64_t Batch::Bytes() const {
  int64_t bytes = size();
  for (const auto& column : rows->column_data()) bytes += BytesOf(*column, 0, size());
  return bytes;
}

Batch Batch::Slice(int64_t offset, int64_t length) const {
  return {table, rows->Slice(offset, length), SliceOf(kinds, offset, length), file, SliceOf(lines, offset, length)};
}

Batch Batch::Take(const std::vector<int64_t>& indexes) const {
  if (indexes.empty()) return Slice(0, 0);
  const arrow::Datum selection(std::make_shared<arrow::Int64Array>(std::ssize(indexes), arrow::Buffer::Wrap(indexes)));
  return {table, Unwrap(arrow::compute::Take(rows, selection)).record_batch(), TakeOf(kinds, indexes), file,
          TakeOf(lines, indexes)};
}

Batch Concatenate(std::span<const Batch> batches) {
  Batch joined{.table = batches.front().table};
  arrow::RecordBatchVector parts;
  for (const auto& batch : batches) {
    parts.push_back(batch.rows);
    for (int64_t row = 0; row < batch.size(); ++row) joined.kinds.push_back(batch.kind(row));
  }
  joined.rows = parts.size() == 1 ? parts[0] : Unwrap(arrow::ConcatenateRecordBatches(parts));
  return joined;
}

CheckedBatch CheckedBatch::Slice(int64_t offset, int64_t length) const {
  CheckedBatch slice{.batch = batch.Slice(offset, length)};
  for (const auto& error : errors) {
    if (error.row >= offset && error.row < offset + length) slice.errors.emplace_back(error).row -= offset;
  }
  return slice;
}

Batch CheckedBatch::GoodRows() const {
  if (errors.empty()) return batch;
  std::vector<bool> is_bad(batch.size());
  for (const auto& error : errors) is_bad[error.row] = true;
  std::vector<int64_t> good;
  for (int64_t row = 0; row < batch.size(); ++row) {
    if (!is_bad[row]) good.push_back(row);
  }
  return batch.Take(good);
}

}  // namespace culvert
