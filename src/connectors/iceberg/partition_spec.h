// Iceberg's partition transforms.
#pragma once

#include "connectors/iceberg/schema.h"
#include "connectors/lake/filter.h"

namespace culvert::iceberg {

class PartitionField {
 public:
  PartitionField(const Json& json, Field its_source);

  /// The spec's entry for `day`, `month(created)` or `bucket(16, id)`. Throws for anything else.
  static Json Design(const std::string& term, const Fields& fields, int id);

  bool is_known() const { return kind_ != Kind::kUnknown; }
  bool is_identity() const { return kind_ == Kind::kIdentity; }
  bool is_void() const { return kind_ == Kind::kVoid; }

  Value Apply(Value value) const;
  /// Whether the test may hold for a row whose partition value is in the range.
  bool Admits(const lake::Comparison& test, const lake::Range& range) const;
  std::string FolderOf(const Value& value) const;

  Field source;
  Field result;  ///< With the partition field's own id and name.
  std::string transform;

 private:
  enum class Kind { kIdentity, kBucket, kTruncate, kYear, kMonth, kDay, kHour, kVoid, kUnknown };

  bool Fits() const;
  Value Truncate(Value value) const;
  Value Bucket(const Value& value) const;

  Kind kind_ = Kind::kUnknown;
  int64_t width_ = 0;
};

struct Spec {
  int id = 0;
  std::vector<PartitionField> fields;
  Json json;  ///< Of the fields.

  bool is_unpartitioned() const;
  /// Within the table's folder for data.
  std::string FolderOf(const Values& partition) const;
};

}  // namespace culvert::iceberg
