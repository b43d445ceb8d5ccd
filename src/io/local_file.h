#pragma once

#include <arrow/io/type_fwd.h>

#include <filesystem>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/bytes.h"

namespace culvert {

using Path = std::filesystem::path;

/// Throws the error that `errno` holds, for an attempt to `action` the file.
[[noreturn]] void ThrowFileError(std::string_view action, const Path& path);

/// An open file or folder, closed with the object.
class FileHandle {
 public:
  FileHandle(Path path, int flags, int permissions = 0666);
  FileHandle(const FileHandle&) = delete;
  FileHandle& operator=(const FileHandle&) = delete;
  ~FileHandle();

  int descriptor() const { return descriptor_; }
  const Path& path() const { return path_; }
  int64_t Size() const;
  /// Fills `out` with `size` bytes from `offset`; throws if the file ends sooner.
  void ReadAt(int64_t offset, int64_t size, char* out) const;
  void Sync() const;

 private:
  Path path_;
  int descriptor_;
};

/// A new file whose bytes, and whose name, are on disk once Close has returned.
class DurableFile final : public ByteSink {
 public:
  explicit DurableFile(const Path& path);

  /// The same file for Arrow's writers. Closing the stream does not close the file.
  std::shared_ptr<arrow::io::OutputStream> AsStream();
  const Path& path() const { return file_.path(); }
  void Close() override;

 private:
  void Append(std::string_view bytes) override;

  FileHandle file_;
  int64_t flushing_ = 0;
};

/// Bytes put aside until the object and its readers are gone: a few in memory, more in a nameless file under $TMPDIR.
class ScratchFile final : public ByteSink {
 public:
  void Close() override {}
  /// The bytes written so far, or the first `max_size` of them.
  InputFilePtr Contents(int64_t max_size = std::numeric_limits<int64_t>::max()) const;

 private:
  void Append(std::string_view bytes) override;

  std::string memory_;
  std::shared_ptr<FileHandle> file_;
};

/// Writes all of `bytes` to a descriptor; errors name `path`.
void WriteFully(int descriptor, std::string_view bytes, const Path& path);

std::string ReadWholeFile(const Path& path);

/// Replaces the file in one step, durably.
void WriteFileAtomically(const Path& path, std::string_view bytes);

/// Makes the folder and its parents, durably.
void CreateFolders(const Path& folder);

/// Renames, replacing `to`. Does nothing if `from` is gone and `to` is there, so it is safe to repeat.
void RenameOnce(const Path& from, const Path& to);

/// Makes the renames and removals in a folder durable.
void SyncFolder(const Path& folder);

/// The entries of a folder in order of name; none if it does not exist.
std::vector<Path> ListFolder(const Path& folder);

/// The paths that match a shell pattern, in order.
std::vector<Path> ExpandGlob(const std::string& pattern);

}  // namespace culvert
