#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "data/cells.h"

namespace culvert {

/// Cuts a JSON object or array into its direct members, leaving numbers and nested values as their exact text.
class JsonSplitter {
 public:
  struct Member {
    std::string_view key;  ///< Empty in an array.
    std::string_view raw;  ///< The value as written.
    Cell text;             ///< A string's content, NULL for null, and otherwise `raw`.

    bool is_string() const { return raw.starts_with('"'); }
  };

  JsonSplitter();
  ~JsonSplitter();

  /// Validates `json` and splits it. Members point into `json`, or into `store` where they had escapes.
  Problem Split(std::string_view json, CellStore& store);

  /// The outcome of the last Split that succeeded.
  std::span<const Member> members() const { return members_; }
  bool is_object() const { return is_object_; }

 private:
  struct Parser;
  std::unique_ptr<Parser> parser_;
  std::vector<Member> members_;
  bool is_object_ = false;
};

}  // namespace culvert
