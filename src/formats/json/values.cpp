#include "formats/json/json_lines.h"

namespace culvert::json_lines {
namespace {

/// Follows only brackets and strings; the decoder checks each value.
class Values final : public ChunkSource {
 public:
  explicit Values(std::unique_ptr<ByteSource> json) : json_(std::move(json)) {}

 private:
  enum class Place { kOutside, kArrayStart, kInItem, kAfterComma };

  bool Fill(std::string& out) override {
    const std::string_view chunk = json_->Next();
    if (chunk.empty() && (place_ != Place::kOutside || depth_ > 0)) Fail("this JSON ends too soon");
    out.reserve(chunk.size() + 64);
    for (const char c : chunk) {
      if (c == kRecordEnd) Fail("this JSON holds a control character");
      line_ += c == '\n' ? 1 : 0;
      if (in_string_) {
        in_string_ = is_escaped_ || c != '"';
        is_escaped_ = !is_escaped_ && c == '\\';
        out += c;
      } else {
        Take(c, out);
      }
    }
    return !chunk.empty();
  }

  void Take(char c, std::string& out) {
    if (c == ' ' || c == '\n' || c == '\r' || c == '\t') {
      out += c;
    } else if (depth_ == 0 && place_ == Place::kOutside && c == '[') {
      place_ = Place::kArrayStart;
    } else if (depth_ == 0 && place_ != Place::kOutside && (c == ',' || c == ']')) {
      if (place_ == Place::kAfterComma || (place_ == Place::kArrayStart && c == ','))
        Fail("this JSON array lacks an item");
      place_ = c == ',' ? Place::kAfterComma : Place::kOutside;
      out += kRecordEnd;
    } else {
      out += c;
      in_string_ = c == '"';
      depth_ += c == '{' || c == '[' ? 1 : (c == '}' || c == ']' ? -1 : 0);
      if (depth_ < 0) Fail("this JSON closes a bracket that is not open");
      if (place_ != Place::kOutside) place_ = Place::kInItem;
      if (place_ == Place::kOutside && depth_ == 0 && c == '}') out += kRecordEnd;
    }
  }

  [[noreturn]] void Fail(const char* problem) const {
    throw Error(Code::kFailed, problem, "the file may be cut off or damaged", {"", line_});
  }

  std::unique_ptr<ByteSource> json_;
  Place place_ = Place::kOutside;
  int64_t depth_ = 0;
  int64_t line_ = 1;
  bool in_string_ = false;
  bool is_escaped_ = false;
};

}  // namespace

std::unique_ptr<ByteSource> SeparateValues(std::unique_ptr<ByteSource> json) {
  return std::make_unique<Values>(std::move(json));
}

}  // namespace culvert::json_lines
