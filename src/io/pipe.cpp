#include "io/pipe.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>
#include <zlib.h>

#include "base/error.h"

namespace culvert {

bool Pipe::IsPipe(const std::string& path) {
  std::error_code ignored;
  return path == "-" || std::filesystem::is_fifo(path, ignored);
}

void Pipe::Refuse() { throw Error(Code::kFailed, "a pipe cannot be written like a file"); }

void Pipe::Receive(const std::stop_token& stop) const {
  std::optional<FileHandle> named;
  pollfd input{.fd = path_ == "-" ? STDIN_FILENO : named.emplace(path_, O_RDONLY | O_NONBLOCK).descriptor(),
               .events = POLLIN};
  std::string buffer(256 << 10, '\0');
  while (!stop.stop_requested()) {
    if (poll(&input, 1, /*timeout=*/100) <= 0) continue;
    const ssize_t size = read(input.fd, buffer.data(), buffer.size());
    if (size == 0) return;
    if (size < 0 && (errno == EINTR || errno == EAGAIN)) continue;
    if (size < 0) ThrowFileError("read", path_);
    const std::scoped_lock lock(mutex_);
    received_.Write({buffer.data(), static_cast<size_t>(size)});
    checksum_ = crc32_z(checksum_, reinterpret_cast<const Bytef*>(buffer.data()), size);
  }
}

std::unique_lock<std::mutex> Pipe::Lock() const {
  std::unique_lock lock(mutex_);
  if (failure_) std::rethrow_exception(failure_);
  if (receiver_.joinable()) return lock;
  receiver_ = std::jthread([this](const std::stop_token& stop) {
    std::exception_ptr failure;
    try {
      Receive(stop);
    } catch (...) {
      failure = std::current_exception();
    }
    const std::scoped_lock ending(mutex_);
    failure_ = failure;
    has_ended_ = true;
    ended_.notify_all();
  });
  return lock;
}

bool Pipe::AwaitEnd(const std::stop_token& cancel) const {
  auto lock = Lock();
  return ended_.wait(lock, cancel, [&] { return has_ended_; });
}

bool Pipe::HasEnded() const {
  const auto lock = Lock();
  return has_ended_;
}

std::optional<FileEntry> Pipe::Stat(const std::string& path) const {
  const auto lock = Lock();
  return FileEntry{.path = path, .size = received_.size(), .version = std::to_string(checksum_), .identity = "pipe"};
}

InputFilePtr Pipe::Open(const FileEntry& entry) const {
  const auto lock = Lock();
  return received_.Contents(entry.size);
}

}  // namespace culvert
