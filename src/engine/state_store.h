#pragma once

#include <memory>
#include <optional>

#include "engine/checkpoint.h"
#include "io/local_file.h"

namespace culvert {

/// One job's folder of state, locked against other runs for as long as this object lives.
class StateStore {
 public:
  /// Throws if another live run holds the folder.
  StateStore(const Path& state_folder, const std::string& identity);
  StateStore(const StateStore&) = delete;
  StateStore& operator=(const StateStore&) = delete;
  /// Removes the folder if nothing is kept in it.
  ~StateStore();

  /// The latest checkpoint of an unfinished run. Throws if there is one and neither copy can be read.
  std::optional<Checkpoint> Load() const;

  /// Returns once both copies are durable.
  void Save(const Checkpoint& checkpoint) const;

  /// Forgets the run, its spool and its kept rows. Dead letters stay.
  void Clear() const;

  const Path& folder() const { return folder_; }
  Path SpoolFolder() const { return folder_ / "spool"; }
  Path KeptFolder() const { return folder_ / "kept"; }
  Path RejectsFolder(const std::string& run_id) const { return folder_ / "rejects" / run_id; }

 private:
  Path folder_;
  std::unique_ptr<FileHandle> lock_;
};

}  // namespace culvert
