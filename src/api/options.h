#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <string_view>
#include <vector>

#include "base/config_node.h"
#include "base/text.h"

namespace culvert {

enum class OptionType { kString, kInteger, kBoolean, kList, kMap, kTree };

enum class OptionRole {
  kData,         ///< Decides which rows go where, so a saved run cannot follow a change to it.
  kTuning,       ///< May change between attempts.
  kSecret,       ///< Like kTuning, and never shown.
  kIgnored,      ///< Tunes a JVM or another engine; accepted and without effect.
  kUnsupported,  ///< Would change the data in a way culvert lacks; any value but the fallback is an error.
};

/// One option. The same declaration validates a job, prints help and is the handle that code reads it by.
struct Option {
  std::string_view key;
  OptionType type = OptionType::kString;
  std::string_view fallback;
  std::string_view help;
  OptionRole role = OptionRole::kData;
  bool required = false;
  std::string_view aliases;  ///< Separated by commas.
  std::string_view choices;  ///< Separated by commas; matched ignoring case.
  int64_t min = 0;
  int64_t max = std::numeric_limits<int64_t>::max();
};

using OptionTable = std::vector<Option>;

OptionTable operator+(OptionTable first, const OptionTable& second);
/// An option of role kIgnored for each of the comma-separated keys.
OptionTable IgnoredOptions(std::string_view keys);

/// A block of a job file, checked against an OptionTable.
class Options {
 public:
  /// Records every mistake in `diagnostics`, which must outlive calls to Nested. An unknown key is an error if
  /// `strict` and a warning otherwise.
  Options(const ConfigNode& block, const OptionTable& table, Diagnostics& diagnostics, bool strict);

  /// The options of a block inside this one.
  Options Nested(const ConfigNode& block, const OptionTable& table) const;

  /// The value as written, or nullptr.
  const ConfigNode* Node(const Option& option) const;
  bool Has(const Option& option) const { return Node(option) != nullptr; }

  /// These give the option's fallback when it is not set. One with choices comes back spelled as declared.
  std::string String(const Option& option) const;
  int64_t Integer(const Option& option) const;
  bool Boolean(const Option& option) const;
  Strings List(const Option& option) const;
  std::map<std::string, std::string> Map(const Option& option) const;

  /// An error placed at the option, or at the block if the option is not set.
  Error Mistake(const Option& option, const std::string& message, std::string hint = {}) const;
  /// Throws if both options are set.
  void ExcludeEachOther(const Option& first, const Option& second) const;

  /// Changes when an option of role kData does. Credentials in URLs do not count.
  std::string Fingerprint() const;
  /// The same for only those options that variables went into; empty if there are none.
  std::string VariablesFingerprint() const;

 private:
  void Take(const ConfigNode& member, const std::string& key, const OptionTable& table);

  Location where_;
  Diagnostics* diagnostics_;
  bool strict_;
  std::map<std::string, ConfigNode, std::less<>> values_;
  std::map<std::string, std::string> fingerprinted_;
};

/// A list, a JSON array in a string, or text separated by commas, as strings.
Strings ToStrings(const ConfigNode& node);

}  // namespace culvert
