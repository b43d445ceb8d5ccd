#include "connectors/http/pages.h"

#include <algorithm>

#include "base/formatted.h"
#include "base/secrets.h"
#include "base/url.h"
#include "connectors/http/template.h"
#include "data/json_splitter.h"

namespace culvert::http {
namespace {

using Kind = Paging::Kind;

std::string Quoted(std::string_view text) {
  std::string json;
  AppendJsonString(text, json);
  return json;
}

/// The target of rel="next" in Link headers.
std::string_view NextLink(std::string_view links) {
  for (size_t open = links.find('<'); open != std::string_view::npos;) {
    const size_t close = std::min(links.find('>', open), links.size());
    const size_t next = links.find('<', close);
    for (const auto& parameter : SplitTrimmed(Lower(links.substr(close, next - close)), ';')) {
      const Strings sides = SplitTrimmed(ReplaceAll(ReplaceAll(parameter, "\"", ""), ",", ""), '=');
      if (sides.size() == 2 && sides[0] == "rel" && std::ranges::contains(SplitTrimmed(sides[1], ' '), "next"))
        return links.substr(open + 1, close - open - 1);
    }
    open = next;
  }
  return {};
}

std::string WithMember(std::string_view object, const std::string& name, const std::string& json) {
  CellStore store;
  JsonSplitter splitter;
  if (const Problem problem = splitter.Split(object, store)) throw Error(Code::kJob, Formatted("the body {}", problem));
  std::string changed = "{";
  for (const auto& member : splitter.members()) {
    if (member.key != name) changed += Formatted("{}:{},", Quoted(member.key), member.raw);
  }
  return Formatted("{}{}:{}}}", changed, Quoted(name), json);
}

}  // namespace

Pager::Pager(const Query& query, Shelf& shelf, bool stocks, const std::stop_token& cancel)
    : query_(query), shelf_(shelf), stocks_(stocks), client_(query.endpoint, cancel) {}

Request Pager::RequestFor(const std::string& since, const Bookmark& at) const {
  const Paging& paging = query_.paging;
  const std::string since_json = IsJsonNumber(since) ? since : Quoted(since);
  const auto value_of = [&](size_t /*place*/) { return Template::Value{since, since_json}; };
  Request request{query_.method};
  Template(query_.endpoint.url, Template::Syntax::kUrl).Append(value_of, request.url);
  Template(query_.body, Template::SyntaxOf(query_.endpoint.content_type)).Append(value_of, request.body);
  for (const auto& [name, value] : query_.endpoint.headers) request.headers.push_back(Formatted("{}: {}", name, value));
  if (!request.body.empty()) request.headers.push_back("Content-Type: " + query_.endpoint.content_type);
  if (!query_.cursor.param.empty() && !since.empty())
    request.url = WithParameter(request.url, PercentEncode(query_.cursor.param), PercentEncode(since));

  const auto set = [&](const std::string& name, const std::string& json) {
    CellStore store;
    if (paging.is_in_body) request.body = WithMember(request.body, name, json);
    if (!paging.is_in_body)
      request.url = WithParameter(request.url, PercentEncode(name), PercentEncode(Unquote(json, store)));
  };
  if (paging.size > 0) set(paging.size_param, std::to_string(paging.size));
  if (at.pages == 0 && (paging.kind == Kind::kPage || paging.kind == Kind::kOffset))
    set(paging.param, std::to_string(paging.start));
  if (at.pages > 0 && paging.kind == Kind::kLink) request.url = at.next;
  if (at.pages > 0 && paging.kind != Kind::kLink) set(paging.param, at.next);
  return request;
}

std::optional<Answer> Pager::Ask(const Request& request, Clock::time_point deadline) {
  const std::string key = request.url + "\n" + request.body;
  if (const std::scoped_lock lock(shelf_.mutex); !stocks_ && shelf_.answers.contains(key))
    return std::move(shelf_.answers.extract(key).mapped());
  std::optional<Answer> answer = client_.Try(request, deadline);
  if (answer && !answer->ok()) throw answer->ToError(answer->url.substr(0, answer->url.find('?')));
  if (const std::scoped_lock lock(shelf_.mutex); answer && stocks_) {
    shelf_.room_bytes -= std::ssize(answer->body) + std::ssize(key);
    if (shelf_.room_bytes >= 0) shelf_.answers[key] = *answer;
  }
  return answer;
}

Bookmark Pager::After(const Bookmark& at, Page& page) {
  const Paging& paging = query_.paging;
  const auto read = [&](const std::string& path) {
    return path.empty() || Trim(page.answer.body).empty() ? Cell() : JsonPath(path).Read(page.answer.body, page.store);
  };
  Bookmark after{.pages = at.pages + 1};
  if (at.pages == 0) seen_.clear();
  if (paging.kind == Kind::kPage || paging.kind == Kind::kOffset) {
    const int64_t step = paging.kind == Kind::kPage ? 1 : std::ssize(page.rows);
    if (std::ssize(page.rows) >= std::max<int64_t>(paging.full_page_rows, 1))
      after.next = std::to_string(ToInteger(at.next).value_or(paging.start) + step);
    const std::string hash = StableHash(Join(page.rows, "\n", std::identity{}));
    if (std::exchange(seen_, {hash}).contains(hash) && paging.most_pages == 0)
      throw Error(Code::kData, "has the same rows as the one before",
                  Formatted("does the API page by '{}'?", paging.param));
  } else if (paging.kind != Kind::kNone) {
    const Cell json = read(paging.next_path);
    const Cell next = paging.kind == Kind::kLink && paging.next_path.empty() ? NextLink(page.answer.links)
                                                                             : Unquote(json, page.store);
    if (!next.empty() && json != "false")
      after.next = paging.kind == Kind::kLink ? client_.Resolve(page.answer.url, next) : std::string(json);
    if (after.next == at.next || after.next == page.answer.url) after.next.clear();
    if (!after.next.empty() && !seen_.insert(StableHash(after.next)).second)
      throw Error(Code::kData, "leads back to an earlier page, so the pages would never end");
  }
  after.is_done = after.next.empty() || after.pages == paging.most_pages || read(paging.more_path) == "false";
  return after;
}

std::unique_ptr<Page> Pager::Fetch(const std::string& since, const Bookmark& at, Clock::time_point deadline) {
  constexpr long kNoContent = 204;
  std::optional<Answer> answer = Ask(RequestFor(since, at), deadline);
  if (!answer) return nullptr;
  auto page = std::make_unique<Page>(std::move(*answer));
  try {
    if (page->answer.status != kNoContent) page->rows = FindRows(query_.rows, page->answer.body, page->store);
    page->after = After(at, *page);
  } catch (const Error& error) {
    if (error.code() != Code::kData) throw;
    throw Error(Code::kFailed,
                Formatted("page {} of {} {}: {}", at.pages + 1, query_.Place(), error.what(),
                          Excerpt(Redact(page->answer.body.substr(0, 4096)), 200)),
                error.hint());
  }
  return page;
}

}  // namespace culvert::http
