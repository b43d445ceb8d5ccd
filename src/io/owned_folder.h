#pragma once

#include <cstdlib>

#include "io/local_file.h"

namespace culvert {

/// A folder that is removed, with all in it, when this object ends. It need not exist.
class OwnedFolder {
 public:
  explicit OwnedFolder(Path path) : path_(std::move(path)) {}
  OwnedFolder(const OwnedFolder&) = delete;
  OwnedFolder& operator=(const OwnedFolder&) = delete;
  ~OwnedFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const Path& path() const { return path_; }

 private:
  Path path_;
};

/// Makes a folder of a new name, which only this user can read.
inline Path CreatePrivateFolder(const Path& parent = std::filesystem::temp_directory_path()) {
  std::string name = parent / "culvert-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) ThrowFileError("create folder", name);
  return name;
}

}  // namespace culvert
