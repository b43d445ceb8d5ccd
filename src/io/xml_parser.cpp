#include "io/xml_parser.h"

#include <expat.h>

#include <algorithm>

#include "base/error.h"
#include "base/formatted.h"
#include "base/text.h"
#include "io/code_points.h"
#include "io/text_encoding.h"

namespace culvert {
namespace {

constexpr int kMaxDepth = 200;
constexpr int64_t kMaxValueBytes = 64 << 20;

char32_t EscapedCode(std::string_view text) {
  char32_t code = 0;
  for (const char digit : text.substr(2, 4)) code = code << 4 | HexValue(digit);
  return code;
}

}  // namespace

std::string_view WithoutXmlPrefix(std::string_view name) { return name.substr(name.rfind(':') + 1); }

std::string_view XmlAttributes::operator[](std::string_view name) const {
  for (const char** pair = pairs; *pair != nullptr; pair += 2) {
    if (WithoutXmlPrefix(pair[0]) == name) return pair[1];
  }
  return {};
}

template <typename Step>
void XmlParser::Call(void* self, const Step& step) {
  XmlParser& parser = *static_cast<XmlParser*>(self);
  try {
    if (!parser.failure_) step(parser);
  } catch (...) {
    parser.failure_ = std::current_exception();
    XML_StopParser(parser.parser_, XML_FALSE);
  }
}

XmlParser::XmlParser(std::unique_ptr<ByteSource> text) : text_(std::move(text)), parser_(XML_ParserCreate("UTF-8")) {
  if (parser_ == nullptr) throw std::bad_alloc();
  XML_SetUserData(parser_, this);
  XML_SetStartElementHandler(parser_, [](void* self, const char* name, const char** attributes) {
    Call(self, [&](XmlParser& parser) {
      if (++parser.depth_ > kMaxDepth) throw Error(Code::kFailed, "this XML is nested more than 200 levels deep");
      parser.bytes_in_value_ = 0;
      parser.OnStart(WithoutXmlPrefix(name), {attributes});
    });
  });
  XML_SetEndElementHandler(parser_, [](void* self, const char* name) {
    Call(self, [&](XmlParser& parser) {
      parser.OnEnd(WithoutXmlPrefix(name));
      --parser.depth_;
    });
  });
  XML_SetCharacterDataHandler(parser_, [](void* self, const char* data, int size) {
    Call(self, [&](XmlParser& parser) { parser.OnText({data, static_cast<size_t>(size)}); });
  });
  const auto refuse_entity = [](void* self, auto... /*details*/) {
    Call(self, [](XmlParser& /*parser*/) {
      throw Error(Code::kFailed, "this XML has entities of its own",
                  "expand them first, as with xmllint --noent --dropdtd");
    });
  };
  XML_SetEntityDeclHandler(parser_, refuse_entity);
  XML_SetSkippedEntityHandler(parser_, refuse_entity);
}

XmlParser::~XmlParser() { XML_ParserFree(parser_); }

int64_t XmlParser::line() const { return static_cast<int64_t>(XML_GetCurrentLineNumber(parser_)); }

bool XmlParser::ParseMore() {
  const std::string_view chunk = text_->Next();
  bytes_in_value_ += std::ssize(chunk);
  if (bytes_in_value_ > kMaxValueBytes)
    throw Error(Code::kFailed, "an XML value is longer than 64 MB", "", {"", line()});
  if (XML_Parse(parser_, chunk.data(), static_cast<int>(chunk.size()), chunk.empty() ? 1 : 0) == XML_STATUS_OK)
    return !chunk.empty();
  try {
    if (failure_) std::rethrow_exception(failure_);
    ThrowDamaged(Formatted("this is not well-formed XML: {}", XML_ErrorString(XML_GetErrorCode(parser_))));
  } catch (const Error& error) {
    throw Error(error.code(), error.what(), error.hint(), {"", line()});
  }
}

void XmlParser::ParseAll() {
  while (ParseMore()) {
  }
}

void AppendXmlText(std::string_view text, std::string& out) {
  for (const char c : text) {
    switch (c) {
      case '&':
        out += "&amp;";
        break;
      case '<':
        out += "&lt;";
        break;
      case '>':
        out += "&gt;";
        break;
      case '"':
        out += "&quot;";
        break;
      case '\t':
      case '\n':
      case '\r':  // a parser would turn these into others
        out += Formatted("&#{};", static_cast<int>(c));
        break;
      default:
        out += c;
    }
  }
}

bool StartsOutsideXml(std::string_view text) {
  const unsigned char first = text[0];
  if (first < 0x20) return first != '\t' && first != '\n' && first != '\r';
  return first == 0xEF && (text.starts_with("\uFFFE") || text.starts_with("\uFFFF"));
}

bool StartsWithXmlEscape(std::string_view text) {
  return text.size() >= 7 && text.starts_with("_x") && text[6] == '_' &&
         std::ranges::all_of(text.substr(2, 4), [](char digit) { return HexValue(digit) >= 0; });
}

std::string UndoXmlEscapes(std::string_view text) {
  if (!text.contains("_x")) return std::string(text);
  std::string out;
  while (!text.empty()) {
    if (!StartsWithXmlEscape(text)) {
      out += text[0];
      text.remove_prefix(1);
      continue;
    }
    char32_t code = EscapedCode(text);
    text.remove_prefix(7);
    if (IsHighSurrogate(code) && StartsWithXmlEscape(text) && IsLowSurrogate(EscapedCode(text))) {
      code = JoinSurrogates(code, EscapedCode(text));
      text.remove_prefix(7);
    }
    AppendUtf8(code, out);
  }
  return out;
}

}  // namespace culvert
