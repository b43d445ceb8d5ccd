#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace culvert {

/// A value in a job file, whatever the file's syntax. It keeps its place, the order of its members and the exact
/// text of its numbers.
struct ConfigNode {
  enum class Kind { kNull, kString, kLiteral, kList, kObject };  ///< A literal is a number or a boolean.

  Kind kind = Kind::kNull;
  std::string text;                  ///< Of a string or literal.
  std::vector<ConfigNode> children;  ///< A list's items or an object's members.
  std::string key;                   ///< This node's name, if it is a member.
  Location where;                    ///< For a member, the place of its name.
  bool from_variable = false;        ///< Some of it came from `-i` or the environment.
  long text_line = 0;                ///< Where `text` starts, if its line breaks are those of the file; else 0.

  static ConfigNode String(std::string text, Location where = {});
  /// What unquoted `text` means: null, a literal, or else a string.
  static ConfigNode Unquoted(std::string text, Location where = {});
  static ConfigNode List(Location where = {});
  static ConfigNode Object(Location where = {});

  bool is_null() const { return kind == Kind::kNull; }
  bool is_scalar() const { return kind == Kind::kString || kind == Kind::kLiteral; }
  bool is_list() const { return kind == Kind::kList; }
  bool is_object() const { return kind == Kind::kObject; }

  /// The member called `name`, or nullptr if there is none or it is null.
  const ConfigNode* Find(std::string_view name) const;
  /// The member called `name`; throws if there is none.
  const ConfigNode& Require(std::string_view name) const;
  /// The text of the member called `name`, or `fallback`.
  std::string TextOf(std::string_view name, std::string_view fallback = {}) const;
  /// Adds a member, or replaces the one of that name.
  void Set(std::string name, ConfigNode value);
  /// Like Set, but where both are objects their members are merged, at every depth.
  void Merge(std::string name, ConfigNode value);
  void Remove(std::string_view name);

  /// Whether this or anything inside it came from a variable.
  bool UsesVariables() const;

  std::string ToJson() const;
  /// A scalar's text, or else JSON.
  std::string ToText() const { return is_scalar() ? text : ToJson(); }

  /// The place of a byte of `text`, as nearly as it is known.
  Location PlaceOf(size_t offset) const;
  /// The same for a line of `text`, counted from 1.
  Location PlaceOfLine(long line) const { return text_line == 0 ? where : Location{where.file, text_line + line - 1}; }

  /// An error about this value.
  Error Mistake(const std::string& message, std::string hint = {}) const {
    return {Code::kJob, message, std::move(hint), where};
  }
};

/// Whether `text` is a number by JSON's grammar.
bool IsJsonNumber(std::string_view text);

/// Appends `text` as a JSON string, quotes included.
void AppendJsonString(std::string_view text, std::string& out);

}  // namespace culvert
