#pragma once

#include <arrow/io/type_fwd.h>

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace culvert {

using Path = std::filesystem::path;

/// Throws the error that `errno` holds, for an attempt to `action` the file.
[[noreturn]] void ThrowFileError(std::string_view action, const Path& path);

/// An open file or folder, closed with the object.
class FileHandle {
 public:
  FileHandle(Path path, int flags);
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
class DurableFile {
 public:
  explicit DurableFile(const Path& path);
  ~DurableFile();

  void Write(std::string_view bytes);
  /// The same file for Arrow's writers. Closing the stream does not close the file.
  std::shared_ptr<arrow::io::OutputStream> AsStream();
  int64_t size() const { return size_; }
  const Path& path() const { return file_.path(); }
  void Close();

 private:
  FileHandle file_;
  int64_t size_ = 0;
  int64_t flushing_ = 0;
};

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

/// The files under a folder at any depth, in order, without those whose name or folder starts with `.` or `_`.
std::vector<Path> ListVisibleFiles(const Path& folder);

/// The paths that match a shell pattern, in order.
std::vector<Path> ExpandGlob(const std::string& pattern);

}  // namespace culvert
