#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <set>
#include <string>

#include "base/error.h"
#include "base/log.h"
#include "io/compression.h"

namespace culvert {

/// Tells the user what was guessed about files, each thing once. Any thread may call it.
class Findings {
 public:
  void Tell(LogLevel level, std::string_view file, const std::string& finding);

 private:
  std::mutex mutex_;
  std::set<std::string> told_;
};

/// One file, or one entry of an archive.
struct FileInput {
  std::string name;
  InputFilePtr file;
  Codec codec = Codec::kNone;
  int64_t max_expansion = kDefaultMaxExpansion;
  bool is_growing = false;  ///< Its last record may be half written.
  bool is_entry = false;
  std::shared_ptr<Findings> findings;

  std::unique_ptr<ByteSource> Stream() const { return Decompress(StreamOf(file), codec, max_expansion); }
  /// The content for reading at any offset; a compressed one is unpacked into a scratch file.
  InputFilePtr Unpacked() const;

  void Note(const std::string& finding) const;
  void Warn(const std::string& finding) const;
};

/// The files of a table.
struct FileList {
  using Visitor = std::function<bool(const FileInput& input)>;  ///< Returns whether to go on.

  size_t size = 0;
  int64_t bytes = 0;
  /// Shows the visitor a file, or the entries of an archive. Errors come out naming the file. Any thread may call it.
  std::function<void(size_t index, const Visitor& visitor)> visit;

  static FileList Of(FileInput input);
};

/// Runs `step`, and makes an error that names no file name this one.
template <typename Step>
auto InFile(const std::string& name, const Step& step) {
  try {
    return step();
  } catch (const Error& error) {
    if (!error.where().file.empty()) throw;
    throw Error(error.code(), error.what(), error.hint(), {name, error.where().line});
  }
}

/// The `format` option's value for content that starts with a format's signature; else empty.
std::string_view FormatBySignature(std::string_view start);

}  // namespace culvert
