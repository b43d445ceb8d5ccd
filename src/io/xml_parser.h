#pragma once

#include <exception>
#include <memory>
#include <string>
#include <string_view>

#include "io/bytes.h"

struct XML_ParserStruct;

namespace culvert {

/// An element's attributes: names and values in turn, and then nullptr.
struct XmlAttributes {
  const char** pairs;

  /// By the name without its prefix; empty if there is none.
  std::string_view operator[](std::string_view name) const;
};

/// Reads XML as a stream of events. It refuses entity declarations, so it never expands text or opens another file.
class XmlParser {
 public:
  /// `text` is UTF-8, whatever it declares.
  explicit XmlParser(std::unique_ptr<ByteSource> text);
  XmlParser(const XmlParser&) = delete;
  XmlParser& operator=(const XmlParser&) = delete;
  virtual ~XmlParser();

  /// Parses one more chunk. Returns false after the last.
  bool ParseMore();
  void ParseAll();

 protected:
  /// Names come without their prefix.
  virtual void OnStart(std::string_view name, XmlAttributes attributes) = 0;
  virtual void OnText(std::string_view text) = 0;
  virtual void OnEnd(std::string_view name) = 0;

  int64_t line() const;
  /// In OnStart and OnEnd, 1 for the root.
  int depth() const { return depth_; }

 private:
  template <typename Step>
  static void Call(void* self, const Step& step);

  std::unique_ptr<ByteSource> text_;
  XML_ParserStruct* parser_;
  std::exception_ptr failure_;
  int depth_ = 0;
  int64_t bytes_in_value_ = 0;
};

std::string_view WithoutXmlPrefix(std::string_view name);

/// Appends text as an element's content or an attribute's value.
void AppendXmlText(std::string_view text, std::string& out);

/// Whether XML has no way to write the character that `text` starts with.
bool StartsOutsideXml(std::string_view text);

/// Whether `text` starts with `_xHHHH_`, which stands for a character in Office files and in XML names.
bool StartsWithXmlEscape(std::string_view text);
std::string UndoXmlEscapes(std::string_view text);

}  // namespace culvert
