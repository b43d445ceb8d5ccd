#pragma once

#include "connectors/http/body_rows.h"
#include "connectors/http/cursor.h"
#include "connectors/http/endpoint.h"

namespace culvert::http {

struct Paging {
  enum class Kind { kNone, kLink, kPage, kOffset, kCursor };

  Kind kind = Kind::kLink;
  std::string param;
  bool is_in_body = false;
  int64_t start = 0;
  std::string size_param;
  int64_t size = 0;
  std::string next_path;  ///< Of the next cursor or link, in the answer.
  std::string more_path;  ///< Of a flag that is false on the last page.
  int64_t most_pages = 0;
  int64_t full_page_rows = 0;  ///< SeaTunnel's rule: a shorter page is the last.
};

/// What the source asks for, and how it goes on from one answer to the next.
struct Query {
  Endpoint endpoint;
  std::string method;
  std::string body;
  RowPlace rows;
  Paging paging;
  CursorSettings cursor;

  static OptionTable Table();
  static Query From(const Options& options);

  /// Host and path, for messages.
  std::string Place() const;
};

}  // namespace culvert::http
