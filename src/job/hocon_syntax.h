// SeaTunnel's HOCON as written, before substitution and merging.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/text.h"

namespace culvert::hocon {

inline constexpr int kMaxDepth = 100;
inline constexpr size_t kMaxBytes = 16 << 20;  ///< Of a job file and all that it includes.
inline constexpr int kMaxValues = 500'000;

struct Field;
struct Part;

/// A value is the concatenation of its parts.
using Value = std::vector<Part>;

struct Part {
  enum class Kind { kQuoted, kUnquoted, kSpace, kReference, kOptionalReference, kList, kObject };

  Kind kind;
  Location where;
  std::string text;  ///< For a reference, its path as written.
  std::vector<Value> items;
  std::vector<Field> fields;  ///< In file order, repeats included.
  bool is_verbatim = false;   ///< Quoted text whose line breaks are the file's.
};

struct Field {
  std::string key;
  Location where;
  Value value;
  bool appends = false;  ///< Written with `+=`.
};

/// The fields of the file's root object, with included files spliced in.
std::vector<Field> ParseSyntax(std::string_view text, const std::string& file, Diagnostics& diagnostics);

/// The keys of a path. They are separated by `->`; a dot is an ordinary character.
Strings SplitPath(std::string_view path);

}  // namespace culvert::hocon
