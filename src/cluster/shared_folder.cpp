#include "cluster/shared_folder.h"

#include <cstdlib>

#include "base/url.h"

namespace culvert::cluster {

namespace fs = std::filesystem;

SharedFolder::SharedFolder(std::string place) : place_(std::move(place)) {
  if (LooksLikeUrl(place_)) bucket_.emplace(place_);
}

void SharedFolder::Put(const std::string& name, const std::string& bytes) const {
  if (bucket_) {
    if (bucket_->store->PutIf(PathOf(name), bytes, "")) return;
    Remove(name);
    bucket_->store->PutIf(PathOf(name), bytes, "");
  } else {
    CreateFolders(ParentPath(PathOf(name)));
    WriteFileAtomically(PathOf(name), bytes);
  }
}

std::optional<std::string> SharedFolder::Get(const std::string& name) const {
  const std::optional<FileEntry> entry = files().Stat(PathOf(name));
  if (!entry) return std::nullopt;
  return entry->size == 0 ? "" : std::string(files().Open(*entry)->Read(0, entry->size));
}

bool SharedFolder::Has(const std::string& name) const { return files().Stat(PathOf(name)).has_value(); }

void SharedFolder::Remove(const std::string& name) const { files().Remove(PathOf(name)); }

Strings SharedFolder::List(const std::string& subfolder) const {
  Strings names;
  const Path root = bucket_ ? bucket_->folder : place_;
  for (const auto& entry : files().List(subfolder.empty() ? root.string() : PathOf(subfolder), FileSystem::Depth::kAll))
    names.push_back(Path(entry.path).lexically_relative(root));
  return names;
}

void SharedFolder::Send(const Path& copy, const Path& file) const {
  if (!bucket_) return;
  const std::string name = file.lexically_relative(copy);
  if (fs::exists(file)) {
    bucket_->store->PutFile(PathOf(name), file);
  } else {
    Remove(name);
  }
}

void SharedFolder::Fetch(const Path& copy, const Path& file) const {
  const auto entry = bucket_ ? files().Stat(PathOf(file.lexically_relative(copy))) : std::nullopt;
  if (!entry) return;
  fs::create_directories(file.parent_path());
  const Path partial = file.parent_path() / ("." + RandomId());  // another task may be reading it
  DurableFile local(partial);
  CopyBytes(*StreamOf(files().Open(*entry)), local);
  local.Close();
  fs::rename(partial, file);
}

}  // namespace culvert::cluster
