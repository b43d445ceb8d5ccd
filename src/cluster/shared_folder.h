#pragma once

#include <functional>
#include <optional>

#include "base/text.h"
#include "engine/state_mirror.h"

namespace culvert::cluster {

/// A folder under the state folder, which all machines of a cluster reach: mounted on each, or in a bucket.
class SharedFolder {
 public:
  explicit SharedFolder(std::string place);

  const std::string& place() const { return place_; }
  bool is_mounted() const { return !bucket_.has_value(); }

  /// Names are relative to the folder. A file appears whole.
  void Put(const std::string& name, const std::string& bytes) const;
  std::optional<std::string> Get(const std::string& name) const;
  bool Has(const std::string& name) const;
  void Remove(const std::string& name) const;
  /// The names of the files in a subfolder, at any depth, in order.
  Strings List(const std::string& subfolder) const;

  // The engine works on files. These keep a bucket and a `copy` of it on this machine alike, and do nothing for a
  // mounted folder, which is its own copy.

  /// Makes the bucket's file like the copy's, even if that is missing.
  void Send(const Path& copy, const Path& file) const;
  /// Makes the copy's file like the bucket's, if that exists.
  void Fetch(const Path& copy, const Path& file) const;

 private:
  const FileSystem& files() const { return bucket_ ? *bucket_->store : *local_; }
  std::string PathOf(const std::string& name) const { return JoinPath(bucket_ ? bucket_->folder : place_, name); }

  std::string place_;
  std::optional<StateBucket> bucket_;
  FileSystemPtr local_ = LocalFileSystem();
};

}  // namespace culvert::cluster
