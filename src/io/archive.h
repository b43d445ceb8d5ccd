// Zip and tar files. Entries are only ever read as streams; none is written to disk under its own name.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "io/bytes.h"
#include "io/compression.h"

namespace culvert {

enum class Archive { kNone, kZip, kTar };

/// By `.zip`, `.tar`, `.tgz`, or `.tar` and a codec's extension.
Archive ArchiveOfName(std::string_view file_name);

/// As a source, it gives the bytes of the current entry.
class ArchiveReader final : public ByteSource {
 public:
  /// `codec` is that of the whole file.
  ArchiveReader(InputFilePtr file, Codec codec, int64_t max_expansion);
  ~ArchiveReader() override;

  /// Moves to the next ordinary file and returns its name.
  std::optional<std::string> NextEntry();
  std::string_view Next() override;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// As a sink, it takes the bytes of the current entry.
class ArchiveWriter final : public ByteSink {
 public:
  /// Without `large`, a zip file has no 64-bit fields, which some spreadsheet programs refuse, and ends at 4 GB.
  ArchiveWriter(ByteSink& out, Archive kind, bool large = true);
  ~ArchiveWriter() override;

  void BeginEntry(const std::string& name);
  void Close() override;

 private:
  void Append(std::string_view bytes) override;

  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace culvert
