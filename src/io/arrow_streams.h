// culvert's files for Arrow's readers and writers. Arrow turns a failure into text, so each keeps the Error itself.
#pragma once

#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>
#include <arrow/result.h>

#include <algorithm>
#include <optional>

#include "base/error.h"
#include "io/bytes.h"

namespace culvert {

class KeepsFailure {
 public:
  /// Runs `step`. If it fails after this file has, the file's own error is thrown.
  template <typename Step>
  auto Guard(const Step& step) const {
    try {
      return step();
    } catch (...) {
      if (failure_) throw Error(*failure_);
      throw;
    }
  }

 protected:
  template <typename Step>
  arrow::Status Try(const Step& step) {
    try {
      step();
      return arrow::Status::OK();
    } catch (const Error& error) {
      failure_ = error;
      return arrow::Status::IOError(error.what());
    }
  }

 private:
  std::optional<Error> failure_;
};

/// Closing it does not close the sink, and nothing is written after that.
class ArrowOutput final : public arrow::io::OutputStream, public KeepsFailure {
 public:
  explicit ArrowOutput(ByteSink& sink) : sink_(sink) {}

  arrow::Status Close() override {
    closed_ = true;
    return arrow::Status::OK();
  }
  bool closed() const override { return closed_; }
  arrow::Result<int64_t> Tell() const override { return sink_.size(); }

  using arrow::io::OutputStream::Write;
  arrow::Status Write(const void* data, int64_t size) override {
    if (closed_) return arrow::Status::OK();
    return Try([&] { sink_.Write({static_cast<const char*>(data), static_cast<size_t>(size)}); });
  }

 private:
  ByteSink& sink_;
  bool closed_ = false;
};

class ArrowInput final : public arrow::io::RandomAccessFile, public KeepsFailure {
 public:
  explicit ArrowInput(InputFilePtr file) : file_(std::move(file)) {}

  arrow::Status Close() override { return arrow::Status::OK(); }
  bool closed() const override { return false; }
  arrow::Result<int64_t> GetSize() override { return file_->size(); }
  arrow::Result<int64_t> Tell() const override { return position_; }

  arrow::Status Seek(int64_t position) override {
    if (position < 0) return arrow::Status::IOError("an offset is negative");
    position_ = position;
    return arrow::Status::OK();
  }

  arrow::Result<int64_t> Read(int64_t size, void* out) override {
    size = Available(size);
    ARROW_RETURN_NOT_OK(Try([&] {
      if (size > 0) file_->ReadAt(position_, size, static_cast<char*>(out));
    }));
    position_ += size;
    return size;
  }

  arrow::Result<std::shared_ptr<arrow::Buffer>> Read(int64_t size) override {
    ARROW_ASSIGN_OR_RAISE(std::shared_ptr<arrow::Buffer> buffer, arrow::AllocateBuffer(Available(size)));
    ARROW_RETURN_NOT_OK(Read(buffer->size(), buffer->mutable_data()));
    return buffer;
  }

 private:
  int64_t Available(int64_t wanted) const { return std::max<int64_t>(std::min(wanted, file_->size() - position_), 0); }

  InputFilePtr file_;
  int64_t position_ = 0;
};

}  // namespace culvert
