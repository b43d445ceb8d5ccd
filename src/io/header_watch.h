#pragma once

#include <string_view>

namespace culvert {

/// curl takes an answer that breaks off among its headers for a whole one without a body. This tells them apart.
class HeaderWatch {
 public:
  /// Takes each line of the headers, with its end, also those of interim answers and trailers.
  void See(std::string_view line) {
    is_whole_ = line == "\r\n" || line == "\n" || (is_whole_ && !line.starts_with("HTTP/"));
  }
  bool is_whole() const { return is_whole_; }

 private:
  bool is_whole_ = false;
};

}  // namespace culvert
