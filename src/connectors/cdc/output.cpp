#include "connectors/cdc/output.h"

#include <arrow/array/util.h>

#include <algorithm>
#include <numeric>

#include "base/formatted.h"
#include "data/cast.h"

namespace culvert::cdc {
namespace {

constexpr std::array<std::string_view, 4> kOperations{"insert", "update_before", "update_after", "delete"};

template <typename T>
ArrayPtr FromVector(const TypePtr& type, std::vector<T> values) {
  const size_t rows = values.size();
  return Validity(rows).Finish(type, {arrow::Buffer::FromVector(std::move(values))});
}

/// For each row, `of` its stamp.
template <typename T, typename Of>
std::vector<T> ByStamp(const std::vector<Stamp>& stamps, int64_t rows, const Of& of) {
  std::vector<T> values(rows);
  for (size_t i = 0; i < stamps.size(); ++i) {
    std::fill(values.begin() + stamps[i].first_row,
              values.begin() + (i + 1 < stamps.size() ? stamps[i + 1].first_row : rows), std::invoke(of, stamps[i]));
  }
  return values;
}

ArrayPtr Metadata(const Column& column, const Batch& batch, const std::vector<Stamp>& stamps, int64_t version) {
  RowErrors none;
  const int64_t rows = batch.size();
  if (column.name == "_op") {
    std::vector<Cell> names(rows, "snapshot");
    for (int64_t row = 0; row < rows && !stamps.empty(); ++row)
      names[row] = kOperations[static_cast<size_t>(batch.kind(row))];
    return BuildBytes(column.type, names, {none, 0});
  }
  if (column.name == "_version") {
    std::vector<int64_t> versions(rows, version);
    if (!stamps.empty()) std::ranges::iota(versions, version + 1);
    return FromVector(column.type, std::move(versions));
  }
  if (column.name == kDeletedFlag) {
    std::vector<uint8_t> flags(rows);
    for (int64_t row = 0; row < rows; ++row) flags[row] = batch.removes(row) ? 1 : 0;
    return PackBooleans(*FromVector(arrow::uint8(), std::move(flags)));
  }
  if (stamps.empty()) return Unwrap(arrow::MakeArrayOfNull(column.type, rows));
  if (column.name == "_position")
    return BuildBytes(column.type, ByStamp<Cell>(stamps, rows, &Stamp::position), {none, 0});
  return FromVector(column.type, ByStamp<int64_t>(stamps, rows, &Stamp::commit_micros));
}

}  // namespace

TableSchema OutputOf(const Settings& settings, TableSchema data) {
  for (auto& column : data.columns) {
    const bool is_in_key = std::ranges::contains(data.primary_key, column.name);
    column.nullable = !is_in_key;
    column.auto_increment &= is_in_key;
  }
  const auto add = [&](const std::string& name, TypePtr type) {
    if (data.Find(name)) {
      throw Error(Code::kJob, Formatted("table '{}' has a column '{}' of its own", data.id.ToString(), name),
                  "leave it out with --exclude-column, or do without that metadata column");
    }
    data.columns.push_back({.name = name, .type = std::move(type)});
  };
  for (const auto& name : settings.metadata)
    add("_" + name, name == "commit_time" ? InstantType() : (name == "version" ? arrow::int64() : arrow::utf8()));
  if (settings.soft_deletes) add(kDeletedFlag, arrow::boolean());
  data.has_changes = true;
  data.key_enforced = false;
  return data;
}

CheckedBatch ToOutput(const Settings& settings, const Captured& table, const TableSchema& output, CheckedBatch read,
                      const std::vector<Stamp>& stamps, int64_t version) {
  Batch& batch = read.batch;
  std::vector<int> places;
  RowErrors unfit;
  arrow::ArrayVector arrays;
  for (const auto& column : output.columns) {
    const int place = static_cast<int>(arrays.size());
    if (arrays.size() >= table.sources.size()) {
      arrays.push_back(Metadata(column, batch, stamps, version));
    } else if (table.sources[place].empty()) {
      arrays.push_back(Unwrap(arrow::MakeArrayOfNull(column.type, batch.size())));
    } else {
      arrays.push_back(CastColumn(batch.rows->column(static_cast<int>(places.size())), {.type = column.type},
                                  {unfit, place, "on_schema_change=ignore has kept the column's old type"}));
      places.push_back(place);
    }
  }
  for (auto& error : read.errors) error.column = error.column < 0 ? -1 : places[error.column];
  read.errors.append_range(unfit);
  batch.rows = arrow::RecordBatch::Make(output.ToArrow(), batch.size(), std::move(arrays));
  if (settings.soft_deletes) std::ranges::fill(batch.kinds, RowKind::kUpdateAfter);
  return read;
}

}  // namespace culvert::cdc
