// What formats that carry their own types share: matching columns by name, and casting them to one table's types.
#pragma once

#include <string_view>

#include "formats/format.h"

namespace culvert {

/// One such file. Exceptions other than Error count as damage.
class TypedFile {
 public:
  virtual ~TypedFile() = default;

  /// In any of Arrow's types.
  virtual arrow::FieldVector fields() const = 0;
  /// The rows in each part that can be read alone; none if the file cannot be cut.
  virtual std::vector<int64_t> parts() const { return {}; }

  /// Begins to read some fields, in ascending order, of the parts from `first` up to `end`.
  virtual void Start(const std::vector<int>& fields, int64_t first, int64_t end) = 0;
  /// The next rows with just those fields, or nullptr. Errors count columns as the result does.
  virtual std::shared_ptr<arrow::RecordBatch> Next(RowErrors& errors) = 0;
};

/// Files of one table are matched by column name, and a column takes a type that holds its values in all of them.
std::unique_ptr<InputFormat> MakeTypedInput(std::string_view format_name,
                                            std::function<std::unique_ptr<TypedFile>(const FileInput&)> open);

/// The table as Arrow's writers take it. What a column means is kept in its field's metadata.
std::shared_ptr<arrow::Schema> ToStoredSchema(const TableSchema& table);

}  // namespace culvert
