// The notes that a run keeps beside its hidden files.
#pragma once

#include "base/json.h"
#include "io/file_system.h"

namespace culvert {

/// Makes the file appear whole and durable, by way of the name `hidden`.
inline void SaveJson(const FileSystem& files, const std::string& hidden, const std::string& path, const Json& content) {
  const auto file = files.Stage(hidden, path);
  file->Write(content.dump());
  file->Close();
  files.Sync();
  files.Publish(hidden, path);
  files.Sync();
}

/// The contents of the files directly in a folder that have the extension, in order of name.
inline std::vector<Json> LoadJsonFiles(const FileSystem& files, const std::string& folder, std::string_view extension) {
  std::vector<Json> contents;
  for (const FileEntry& entry : files.List(folder, FileSystem::Depth::kDirect)) {
    if (entry.path.ends_with(extension)) contents.push_back(Json::parse(files.Open(entry)->Read(0, entry.size)));
  }
  return contents;
}

}  // namespace culvert
