#pragma once

#include <string>
#include <vector>

#include "base/json.h"
#include "data/cells.h"

namespace culvert::avro {

/// Avro's binary encoding, in memory. Throws at the end of the bytes.
class Cursor {
 public:
  explicit Cursor(std::string_view bytes = {}) : bytes_(bytes) {}

  size_t left() const { return bytes_.size(); }
  int64_t Long();
  std::string_view Take(int64_t size);

  /// Counts a value, also one that takes no bytes, and throws if a batch has too many.
  void CountValue();
  size_t values() const { return values_; }
  void StartBatch() { values_ = 0; }

 private:
  std::string_view bytes_;
  size_t values_ = 0;
};

/// A place in a schema, and the values decoded there.
class ColumnBuilder {
 public:
  /// A union of several types other than null becomes a row with the fields `member0`, `member1` and so on.
  static ColumnBuilder FromSchema(const Json& schema);

  const TypePtr& type() const { return type_; }
  bool is_nullable() const { return kind_ == Kind::kNull || !branches_.empty(); }
  bool is_record() const { return kind_ == Kind::kRecord && branches_.empty(); }
  std::vector<ColumnBuilder>& children() { return children_; }

  void Decode(Cursor& in);
  /// The values so far, which it then forgets.
  ArrayPtr Finish();

 private:
  enum class Kind { kNull, kBoolean, kInteger, kRaw, kBytes, kEnum, kDecimal, kArray, kMap, kRecord, kChoice };
  static constexpr int kNullBranch = -1;
  class Parser;

  ColumnBuilder(Kind kind, TypePtr type) : kind_(kind), type_(std::move(type)) {}

  void AppendNull(Cursor& in);
  void AppendInteger(int64_t value);
  void AppendDecimal(std::string_view big_endian);
  void DecodeItems(Cursor& in);
  void EndValue(size_t offset) { offsets_.push_back(static_cast<int32_t>(offset)); }

  Kind kind_;
  TypePtr type_;
  std::vector<int> branches_;  ///< Of a union: for each, kNullBranch or the child that takes it.
  std::vector<ColumnBuilder> children_;
  std::vector<std::string> symbols_;
  int64_t fixed_size_ = -1;  ///< -1 if each value has its own.
  int64_t multiplier_ = 1;

  size_t length_ = 0;
  std::vector<size_t> nulls_;
  std::string values_;
  std::vector<int32_t> offsets_{0};
};

}  // namespace culvert::avro
