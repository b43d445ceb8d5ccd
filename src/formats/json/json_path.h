#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "data/cells.h"

namespace culvert {

/// A JSONPath as Jayway's library reads it: members, indexes, slices, `*`, `..`, filters, and functions such as
/// `length()` at the end. Values keep their exact text. For one thread.
class JsonPath {
 public:
  /// Throws Code::kJob if `text` is no path.
  explicit JsonPath(std::string_view text);
  JsonPath(JsonPath&&) noexcept;
  ~JsonPath();

  /// The JSON text at the path, or NULL if there is none; a path that can match several gives an array. It points into
  /// `json` or `store`. Throws Code::kData if `json` is not JSON.
  Cell Read(Cell json, CellStore& store) const;

  /// The name in a path that starts with one member and does not go back to the root.
  std::optional<std::string> FirstName() const;
  bool StartsWithIndex() const;
  /// Makes the path start inside that member.
  void DropFirstName();
  bool is_root() const;

  struct Steps;

 private:
  std::unique_ptr<Steps> steps_;
};

/// A JSON string's content; for any other value its text, and NULL for null. Escapes are resolved into `store`.
Cell Unquote(Cell json, CellStore& store);

}  // namespace culvert
