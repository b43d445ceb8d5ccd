#pragma once

#include <condition_variable>
#include <mutex>
#include <stop_token>
#include <thread>

#include "io/file_system.h"
#include "io/local_file.h"

namespace culvert {

/// Standard input (the path `-`) or a named pipe, as a file system with one file. What arrives is kept in a scratch
/// file, so that it can be read more than once. Reading starts with the first call.
class Pipe final : public FileSystem {
 public:
  static bool IsPipe(const std::string& path);

  explicit Pipe(std::string path) : path_(std::move(path)) {}

  /// Returns false if `cancel` came first.
  bool AwaitEnd(const std::stop_token& cancel) const;
  bool HasEnded() const;

  std::string prefix() const override { return ""; }
  std::optional<FileEntry> Stat(const std::string& path) const override;
  std::vector<FileEntry> List(const std::string& /*folder*/, Depth /*depth*/) const override { return {}; }
  InputFilePtr Open(const FileEntry& entry) const override;

  std::unique_ptr<ByteSink> Stage(const std::string& /*hidden*/, const std::string& /*path*/) const override {
    Refuse();
  }
  void Publish(const std::string& /*hidden*/, const std::string& /*final_path*/) const override { Refuse(); }
  void Remove(const std::string& /*path*/) const override { Refuse(); }
  void CreateFolder(const std::string& /*folder*/) const override { Refuse(); }
  void DiscardFolder(const std::string& /*folder*/) const override { Refuse(); }

 private:
  [[noreturn]] static void Refuse();
  /// Starts reading if need be, and throws what stopped it.
  std::unique_lock<std::mutex> Lock() const;
  void Receive(const std::stop_token& stop) const;

  std::string path_;
  mutable std::mutex mutex_;
  mutable std::condition_variable_any ended_;
  mutable ScratchFile received_;
  mutable uint64_t checksum_ = 0;
  mutable bool has_ended_ = false;
  mutable std::exception_ptr failure_;
  mutable std::jthread receiver_;
};

}  // namespace culvert
