#pragma once

#include <mutex>

#include "connectors/http/client.h"
#include "connectors/http/query.h"

namespace culvert::http {

/// How far one pass over all pages has come.
struct Bookmark {
  int64_t pages = 0;
  std::string next;  ///< A link, a cursor or a number.
  bool is_done = false;
};

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Bookmark, pages, next, is_done)

struct Page {
  Answer answer;
  CellStore store;
  std::vector<Cell> rows;
  Bookmark after;
};

/// Answers that were fetched to find the columns, kept so that the API need not be asked twice.
struct Shelf {
  std::mutex mutex;
  std::map<std::string, Answer> answers;  ///< By request.
  int64_t room_bytes = 0;
};

/// Fetches pages. For one thread; the query and the shelf outlive it.
class Pager {
 public:
  /// One that `stocks` the shelf puts answers there while there is room; any other takes them off.
  Pager(const Query& query, Shelf& shelf, bool stocks, const std::stop_token& cancel);

  /// The page at `at` of the rows from `since` on; null if the server's wait lasts past `deadline`.
  std::unique_ptr<Page> Fetch(const std::string& since, const Bookmark& at, Clock::time_point deadline);

 private:
  Request RequestFor(const std::string& since, const Bookmark& at) const;
  std::optional<Answer> Ask(const Request& request, Clock::time_point deadline);
  Bookmark After(const Bookmark& at, Page& page);

  const Query& query_;
  Shelf& shelf_;
  bool stocks_;
  Client client_;
  std::set<std::string> seen_;  ///< Hashes of this pass's links and cursors, or of its last numbered page.
};

}  // namespace culvert::http
