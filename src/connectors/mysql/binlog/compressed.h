#pragma once

#include <arrow/util/compression.h>

#include <optional>
#include <string>

namespace culvert::mysql {

/// The events inside one of MySQL's compressed transactions, unpacked a few at a time.
class Payload {
 public:
  explicit Payload(std::string_view body);

  /// Lives until the next call.
  std::optional<std::string_view> Next();

 private:
  /// Returns whether that many bytes are unpacked and unread now.
  bool Fill(size_t bytes);

  std::string packed_;
  size_t packed_done_ = 0;
  std::unique_ptr<arrow::util::Codec> codec_;
  std::shared_ptr<arrow::util::Decompressor> decompressor_;
  std::string events_;
  size_t events_done_ = 0;
};

/// The compressed end of one of MariaDB's events.
std::string Inflate(std::string_view bytes);

}  // namespace culvert::mysql
