#include "connectors/http/query.h"

#include "api/declared_schema.h"
#include "base/formatted.h"
#include "connectors/http/template.h"

namespace culvert::http {
namespace {

using Kind = Paging::Kind;

constexpr auto kInteger = OptionType::kInteger;

constexpr Option kMethod{
    .key = "method", .fallback = "GET", .help = "A request may be sent more than once.", .choices = "GET,POST"};
constexpr Option kBody{.key = "body", .help = "Text, or a block that is sent as JSON."};
constexpr Option kFormat{
    .key = "format",
    .fallback = "json",
    .help = "Without a schema, text gives the one column `content`; so by default in SeaTunnel jobs.",
    .choices = "json,jsonl,text"};
constexpr Option kByLine{
    .key = "enable_multi_lines", .type = OptionType::kBoolean, .help = "Each line of an answer stands alone."};
constexpr Option kRowsPath{
    .key = "rows_path", .help = "JSONPath to the rows in an answer.", .aliases = "content_field"};
constexpr Option kColumns{
    .key = "json_field", .type = OptionType::kMap, .help = "Instead, a JSONPath to the list of each column's values."};
constexpr Option kPaging{.key = "paging",
                         .help =
                             "link (the default), page, offset, cursor or none; or a block with that `type` and "
                             "`param`, `in`, `start`, `size`, `size_param`, `next_path`, `more_path`, `max_pages`."};
constexpr Option kOldPaging{
    .key = "pageing",
    .type = OptionType::kMap,
    .help = "SeaTunnel's numbered pages: `page_field`, `start_page_number`, `total_page_size`, `batch_size`."};

constexpr Option kType{.key = "type", .fallback = "link", .choices = "none,link,page,offset,cursor"};
constexpr Option kParam{.key = "param"};
constexpr Option kIn{.key = "in", .fallback = "query", .choices = "query,body"};
constexpr Option kStart{.key = "start", .type = kInteger};
constexpr Option kSize{.key = "size", .type = kInteger, .min = 1};
constexpr Option kSizeParam{.key = "size_param", .fallback = "limit"};
constexpr Option kNextPath{.key = "next_path", .aliases = "path, cursor_path"};
constexpr Option kMorePath{.key = "more_path"};
constexpr Option kMostPages{.key = "max_pages", .type = kInteger};

constexpr Option kPageField{.key = "page_field", .fallback = "page"};
constexpr Option kFirstPage{.key = "start_page_number", .type = kInteger, .fallback = "1"};
constexpr Option kLastPage{.key = "total_page_size", .type = kInteger};
constexpr Option kFullPage{.key = "batch_size", .type = kInteger, .fallback = "100", .min = 1};

Paging ReadOldPaging(const Options& old) {
  const int64_t first = old.Integer(kFirstPage);
  const int64_t last = old.Integer(kLastPage);
  return {.kind = Kind::kPage,
          .param = old.String(kPageField),
          .start = first,
          .most_pages = last == 0 ? 0 : std::max<int64_t>(last - first + 1, 1),
          .full_page_rows = last == 0 ? old.Integer(kFullPage) : 0};
}

Paging ReadPaging(const Options& options) {
  options.ExcludeEachOther(kPaging, kOldPaging);
  if (const ConfigNode* old = options.Node(kOldPaging))
    return ReadOldPaging(options.Nested(*old, {kPageField, kFirstPage, kLastPage, kFullPage}));
  const ConfigNode* written = options.Node(kPaging);
  if (written == nullptr) return {};
  ConfigNode block = written->is_scalar() ? ConfigNode::Object(written->where) : *written;
  if (written->is_scalar()) block.Set("type", *written);
  const Options own =
      options.Nested(block, {kType, kParam, kIn, kStart, kSize, kSizeParam, kNextPath, kMorePath, kMostPages});
  const std::string type = own.String(kType);
  const Strings types = SplitTrimmed(kType.choices, ',');
  const Paging paging{.kind = static_cast<Kind>(std::ranges::find(types, type) - types.begin()),
                      .param = own.Has(kParam) ? own.String(kParam) : type,
                      .is_in_body = own.String(kIn) == "body",
                      .start = own.Has(kStart) ? own.Integer(kStart) : (type == "page" ? 1 : 0),
                      .size_param = own.String(kSizeParam),
                      .size = own.Integer(kSize),
                      .next_path = CheckedPath(own.Node(kNextPath)),
                      .more_path = CheckedPath(own.Node(kMorePath)),
                      .most_pages = own.Integer(kMostPages)};
  if (paging.kind == Kind::kCursor && paging.next_path.empty())
    throw own.Mistake(kNextPath, "paging by cursor needs 'next_path'", "give the JSONPath to the next page's cursor");
  if (paging.kind == Kind::kLink && own.Has(kParam))
    throw own.Mistake(kParam, "paging by link has no 'param'", "set type to page, offset or cursor");
  return paging;
}

void CheckNames(const Options& options, const Query& query) {
  for (const auto& [option, text] : {std::pair(kUrl, query.endpoint.url), std::pair(kBody, query.body)}) {
    for (const auto& name : Template(text, Template::Syntax::kPlain).names()) {
      if (name != "cursor") throw options.Mistake(option, Formatted("there is no {{{{{}}}}}", name), "only {{cursor}}");
      if (query.cursor.start.empty())
        throw options.Mistake(option, "{{cursor}} has no value for the first request", "give the cursor a `start`");
    }
  }
}

}  // namespace

OptionTable Query::Table() {
  return Endpoint::Table() + OptionTable{kMethod, kBody, kFormat, kByLine, kRowsPath, kColumns, kPaging, kOldPaging} +
         CursorSettings::Table();
}

Query Query::From(const Options& options) {
  Query query{.endpoint = Endpoint::From(options),
              .method = options.String(kMethod),
              .body = options.String(kBody),
              .rows = RowPlace{.is_text = options.String(kFormat) == "text" && !options.Has(kSchemaOption),
                               .by_line = options.Boolean(kByLine) || options.String(kFormat) == "jsonl",
                               .path = CheckedPath(options.Node(kRowsPath))},
              .paging = ReadPaging(options),
              .cursor = CursorSettings::From(options)};
  if (const ConfigNode* columns = options.Node(kColumns); columns != nullptr && query.rows.path.empty()) {
    for (const auto& column : columns->children) query.rows.columns[column.key] = CheckedPath(&column);
  }
  if (query.paging.is_in_body && query.body.empty()) query.body = "{}";
  if (query.paging.is_in_body && !Trim(query.body).starts_with('{'))
    throw options.Mistake(kBody, "paging in the body needs a body that is a JSON object");
  if (query.endpoint.content_type.empty()) query.endpoint.content_type = "application/json";
  CheckNames(options, query);
  return query;
}

std::string Query::Place() const { return endpoint.url.substr(0, endpoint.url.find('?')); }

}  // namespace culvert::http
