#include "connectors/elasticsearch/source.h"

#include <algorithm>
#include <set>

#include "api/declared_schema.h"
#include "base/formatted.h"
#include "base/log.h"
#include "connectors/elasticsearch/mapping.h"
#include "connectors/elasticsearch/scroll.h"
#include "connectors/store/record_table.h"
#include "connectors/store/whole_tables.h"
#include "data/calendar.h"
#include "data/java_time.h"
#include "data/type_guess.h"

namespace culvert::elasticsearch {
namespace {

using arrow::Type;

constexpr auto kList = OptionType::kList;
constexpr int kSampleSize = 1000;

constexpr Option kIndex{.key = "index", .help = "An index, an alias or a pattern, read as one table."};
constexpr Option kIndexList{
    .key = "index_list", .type = OptionType::kTree, .help = "A list of blocks like this one, each a table."};
constexpr Option kTables{.key = "tables", .type = kList, .help = "Indexes, each a table; `*` is allowed."};
constexpr Option kExcludeTables{.key = "exclude_tables", .type = kList, .help = "Those of them to leave out."};
constexpr Option kFields{
    .key = "source", .type = kList, .help = "The fields to read.", .aliases = "es.read.field.include"};
constexpr Option kArrays{
    .key = "array_column", .type = OptionType::kMap, .help = "Types by field, such as `array<int>`."};
constexpr Option kQuery{
    .key = "query", .type = OptionType::kTree, .help = "A query in the server's JSON.", .aliases = "es.query"};
constexpr Option kWithId{.key = "include_id",
                         .type = OptionType::kBoolean,
                         .help = "Add the key column `_id`. By default so with `url`, unless culvert made the index."};
constexpr Option kScrollTime{.key = "scroll_time",
                             .fallback = "5m",
                             .help = "How long the server keeps its view between two pages.",
                             .role = OptionRole::kTuning};
constexpr Option kScrollSize{.key = "scroll_size",
                             .type = OptionType::kInteger,
                             .fallback = "2000",
                             .help = "Documents in a page.",
                             .role = OptionRole::kTuning,
                             .min = 1,
                             .max = INT32_MAX};

OptionTable ChoiceOptions() {
  return {kIndex, kFields, kSchemaOption, kArrays, kQuery, kWithId, kScrollTime, kScrollSize};
}

/// What the options say of one table.
struct Choice {
  std::string index;
  bool is_each_a_table = false;
  Json query;
  Strings fields;
  std::optional<TableSchema> declared;
  std::map<std::string, TypePtr> types;
  std::optional<bool> with_id;
  std::string keep_alive{kScrollTime.fallback};
  int64_t page_size = kSampleSize;
};

/// What was found of one table.
struct Reading {
  std::string index;
  size_t choice = 0;
  Strings ignored;        ///< Fields that are known, and not wanted.
  bool is_whole = false;  ///< A field that is not known is an error.
  Strings in_seconds;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Reading, index, choice, ignored, is_whole, in_seconds)

Choice ReadChoice(const Options& options, const Endpoint& endpoint) {
  Choice choice{.index = options.Has(kIndex) ? options.String(kIndex) : endpoint.index,
                .query = options.Has(kQuery) ? Json::parse(options.String(kQuery), nullptr, /*allow_exceptions=*/false)
                                             : Json{{"match_all", Json::object()}},
                .fields = options.List(kFields),
                .keep_alive = options.String(kScrollTime),
                .page_size = options.Integer(kScrollSize)};
  choice.index = choice.index.substr(0, choice.index.find('/'));  // SeaTunnel 2.1 adds a type
  if (!choice.query.is_object())
    throw options.Mistake(kQuery, "'query' must be a JSON object", R"(such as {"term": {"status": "paid"}})");
  if (choice.query.contains("query")) choice.query = Json(choice.query["query"]);
  const size_t unit = std::min(choice.keep_alive.find_first_not_of("0123456789"), choice.keep_alive.size());
  if (unit == 0 || !std::ranges::contains(Strings{"ms", "s", "m", "h", "d"}, choice.keep_alive.substr(unit)))
    throw options.Mistake(kScrollTime, "'scroll_time' must be a time such as 30s or 5m");
  if (const ConfigNode* schema = options.Node(kSchemaOption); schema != nullptr && !schema->children.empty())
    choice.declared = ParseDeclaredSchema(*schema, choice.index);
  if (const ConfigNode* arrays = options.Node(kArrays)) {
    for (const auto& field : arrays->children) choice.types[field.key] = ParseDeclaredType(field);
  }
  if (options.Has(kWithId)) {
    choice.with_id = options.Boolean(kWithId);
  } else if (!endpoint.is_url || choice.declared || !choice.fields.empty()) {
    choice.with_id = false;
  }
  return choice;
}

/// A mapping tells neither which fields are arrays, nor of those that are not indexed.
void LearnFrom(const std::vector<Hit>& sample, TableSchema& table) {
  std::map<std::string, TypeGuess> unmapped;
  JsonSplitter splitter;
  CellStore store;
  for (const Hit& hit : sample) {
    if (splitter.Split(hit.source, store) != nullptr) continue;
    for (const auto& member : splitter.members()) {
      if (IsNull(member.text)) continue;
      const auto column = std::ranges::find(table.columns, member.key, &Column::name);
      if (column == table.columns.end()) {
        unmapped[std::string(member.key)].ObserveJson(member.raw);
      } else if (member.raw.starts_with('[') && column->meaning != Meaning::kJson && !arrow::is_nested(*column->type)) {
        *column = {column->name, arrow::list(column->type)};
      }
    }
  }
  for (const auto& [name, guess] : unmapped) table.columns.push_back(guess.ToColumn(name));
}

/// SeaTunnel reads a field that no index maps as NULL or text.
std::vector<Column> Choose(const Strings& fields, const TableSchema& all) {
  std::vector<Column> columns;
  for (const auto& name : fields) {
    const size_t before = columns.size();
    std::ranges::copy_if(all.columns, std::back_inserter(columns),
                         [&](const Column& column) { return MatchesWildcard(name, column.name); });
    if (columns.size() > before || name.contains('*')) continue;
    if (const std::string guess = DidYouMean(name, all.ColumnNames()); name != kIdField)
      LogWarning("'{}' has no field '{}', so it is read as text{}", all.id.table, name,
                 guess.empty() ? "" : "; " + guess);
    columns.push_back({name, arrow::utf8()});
  }
  return columns;
}

class PageReader final : public Reader {
 public:
  PageReader(const Endpoint& endpoint, const std::vector<Choice>& choices, const RunContext& context,
             const SourceCatalog& catalog)
      : choices_(choices), catalog_(catalog), client_(endpoint, context.cancel) {}

  void Open(const Split& split) override {
    reading_ = catalog_.details.at(split.table);
    const Choice& choice = choices_[reading_.choice];
    const TableSchema& table = catalog_.tables[split.table];
    rows_ = std::make_unique<store::RecordTable>(table, ParseRules::Syntax::kJson,
                                                 "declare the field with the option schema or array_column");
    id_column_ = rows_->Find(kIdField);
    Json search{{"query", choice.query}, {"size", choice.page_size}};
    if (!split.spec.is_null()) search["slice"] = split.spec;
    scroll_ = std::make_unique<Scroll>(client_, reading_.index, std::move(search), choice.keep_alive);
  }

  std::variant<CheckedBatch, Idle, End> Fetch(Clock::time_point /*deadline*/) override {
    const std::vector<Hit>& hits = scroll_->Next();
    if (hits.empty()) {
      scroll_.reset();
      return End{};
    }
    for (const Hit& hit : hits) {
      rows_->AddRow();
      if (id_column_) rows_->at(*id_column_) = hit.id;
      if (const std::string problem = Take(hit.source); !problem.empty()) rows_->Refuse(hit.source, problem);
    }
    return rows_->Finish();
  }

 private:
  /// Returns what is wrong with the document, if anything.
  std::string Take(Cell document) {
    if (const Problem problem = splitter_.Split(document, rows_->store())) return problem;
    for (const auto& member : splitter_.members()) {
      const auto place = rows_->Find(member.key);
      if (IsNull(member.text)) continue;
      if (!place) {
        if (!reading_.is_whole || std::ranges::contains(reading_.ignored, member.key)) continue;
        return Formatted("has the field '{}', which neither the mapping nor the first documents had", member.key);
      }
      const Column& column = rows_->table().columns[*place];
      const Type::type type = column.type->id();
      Cell cell = column.meaning == Meaning::kJson ? member.raw : member.text;
      if (type == Type::LIST && !member.raw.starts_with('[')) {
        cell = rows_->store().emplace_back(Formatted("[{}]", member.raw));
      } else if (type == Type::TIMESTAMP || type == Type::DATE32) {
        cell = AsDate(cell, column.name);
      } else if (type == Type::STRING && column.meaning != Meaning::kJson && reading_.is_whole &&
                 member.raw.starts_with('[')) {
        return Formatted("has an array in '{}', which the first documents did not", member.key);
      }
      rows_->at(*place) = cell;
    }
    return {};
  }

  /// A whole number counts from 1970.
  Cell AsDate(Cell text, const std::string& field) {
    constexpr int64_t kMillisPerDay = kMicrosPerDay / 1000;
    constexpr int64_t kFarthest = 100'000'000'000'000;
    const auto number = text.size() > 4 && text[4] == '-' ? std::nullopt : ToInteger(text);
    if (!number || *number > kFarthest || *number < -kFarthest) return text;
    const int64_t millis = *number * (std::ranges::contains(reading_.in_seconds, field) ? 1000 : 1);
    std::string& date = rows_->store().emplace_back();
    static const TimePattern pattern("yyyy-MM-dd HH:mm:ss.SSS");
    pattern.FormatDay(FloorDivide(millis, kMillisPerDay), FloorRemainder(millis, kMillisPerDay) * 1'000'000, date);
    return date;
  }

  const std::vector<Choice>& choices_;
  const SourceCatalog& catalog_;
  Client client_;
  Reading reading_;
  std::unique_ptr<store::RecordTable> rows_;
  std::optional<size_t> id_column_;
  std::unique_ptr<Scroll> scroll_;
  JsonSplitter splitter_;
};

class IndexSource final : public Source {
 public:
  IndexSource(Endpoint endpoint, std::vector<Choice> choices, Strings excluded)
      : endpoint_(std::move(endpoint)), choices_(std::move(choices)), excluded_(std::move(excluded)) {}

  SourceCatalog Discover(const RunContext& context, const Wishes& wishes) const override {
    Client client(endpoint_, context.cancel);
    SourceCatalog catalog;
    std::set<std::string> seen;
    for (size_t choice = 0; choice < choices_.size(); ++choice) {
      const std::string& index = choices_[choice].index;
      const Json mappings = FetchMappings(client, index);
      if (mappings.empty()) throw NoSuchIndex(client, index);
      if (!choices_[choice].is_each_a_table || !index.contains('*')) {
        AddTable(client, {index, choice}, mappings, catalog);
        continue;
      }
      for (const auto& [name, mapping] : mappings.items()) {
        const auto excludes = [&](const std::string& pattern) { return MatchesWildcard(pattern, name); };
        if (!name.starts_with('.') && std::ranges::none_of(excluded_, excludes) && seen.insert(name).second)
          AddTable(client, {name, choice}, {{name, mapping}}, catalog);
      }
    }
    if (catalog.tables.empty()) throw Error(Code::kJob, "no index is both chosen and not excluded");
    wishes.Exclude(catalog.tables);
    return catalog;
  }

  /// A document that no longer fits is a bad row.
  void CheckUnchanged(const RunContext& /*context*/, const SourceCatalog& /*catalog*/) const override {}

  std::unique_ptr<Enumerator> MakeEnumerator(const RunContext& context, const SourceCatalog& catalog,
                                             const Json& position) const override {
    return std::make_unique<store::WholeTables>(catalog.tables.size(), position,
                                                [slices = context.parallelism](size_t) {
                                                  std::vector<Json> specs(slices);
                                                  for (int slice = 0; slice < slices && slices > 1; ++slice)
                                                    specs[slice] = {{"id", slice}, {"max", slices}};
                                                  return specs;
                                                });
  }

  std::unique_ptr<Reader> MakeReader(const RunContext& context, const SourceCatalog& catalog) const override {
    return std::make_unique<PageReader>(endpoint_, choices_, context, catalog);
  }

 private:
  static Error NoSuchIndex(Client& client, const std::string& index) {
    Strings names;
    if (const Reply reply = client.Send("GET", "/_alias"); reply.ok()) {
      const Json all = reply.Parse();
      for (const auto& entry : all.items()) names.push_back(entry.key());
    }
    return {Code::kJob, Formatted("there is no index '{}'", index), DidYouMean(index, names)};
  }

  void AddTable(Client& client, Reading reading, const Json& mappings, SourceCatalog& catalog) const {
    const Choice& choice = choices_[reading.choice];
    MappedTable mapped = ReadMappings(mappings);
    TableSchema& table = mapped.table;
    table.id = {.table = reading.index};
    Scroll sample(client, reading.index, {{"query", choice.query}, {"size", kSampleSize}}, "1m");
    LearnFrom(sample.Next(), table);
    catalog.estimated_rows += sample.total();
    reading.ignored = table.ColumnNames();
    reading.is_whole = !choice.declared && choice.fields.empty();
    reading.in_seconds = mapped.in_seconds;
    if (choice.declared) {
      table = *choice.declared;
    } else if (!choice.fields.empty()) {
      table.columns = Choose(choice.fields, table);
      if (!std::ranges::all_of(table.primary_key, [&](const auto& name) { return table.Find(name).has_value(); }))
        table.primary_key.clear();
    }
    for (auto& column : table.columns) {
      if (const auto type = choice.types.find(column.name); type != choice.types.end())
        column = {column.name, type->second};
    }
    if ((choice.with_id.value_or(!mapped.is_noted) || table.columns.empty()) && !table.Find(kIdField))
      table.columns.insert(table.columns.begin(), {std::string(kIdField), arrow::utf8()});
    if (table.primary_key.empty() && table.Find(kIdField)) table.primary_key = {std::string(kIdField)};
    catalog.tables.push_back(std::move(table));
    catalog.details.push_back(reading);
  }

  Endpoint endpoint_;
  std::vector<Choice> choices_;
  Strings excluded_;
};

}  // namespace

OptionTable SourceOptions() {
  return EndpointOptions() + ChoiceOptions() + OptionTable{kIndexList, kTables, kExcludeTables};
}

std::unique_ptr<Source> MakeSource(const Options& options) {
  options.ExcludeEachOther(kIndex, kTables);
  options.ExcludeEachOther(kIndexList, kTables);
  Endpoint endpoint = ReadEndpoint(options);
  std::vector<Choice> choices;
  if (const ConfigNode* list = options.Node(kIndexList)) {
    for (const auto& block : list->children)
      choices.push_back(ReadChoice(options.Nested(block, ChoiceOptions()), endpoint));
  }
  for (const auto& name : options.List(kTables)) {
    Choice& choice = choices.emplace_back(ReadChoice(options, endpoint));
    choice.index = name;
    choice.is_each_a_table = true;
    if (choice.declared && choice.declared->id.table.empty()) choice.declared->id.table = name;
  }
  if (choices.empty()) choices.push_back(ReadChoice(options, endpoint));
  if (std::ranges::contains(choices, "", &Choice::index))
    throw options.Mistake(kIndex, "no index is named", "name one in the URL, in the option index, or with --table");
  return std::make_unique<IndexSource>(std::move(endpoint), std::move(choices), options.List(kExcludeTables));
}

std::unique_ptr<Source> MakeTargetSource(const Endpoint& endpoint, const std::string& index, const TableSchema& table) {
  Choice choice{.index = index, .query = {{"match_all", Json::object()}}, .declared = table, .with_id = false};
  return std::make_unique<IndexSource>(endpoint, std::vector{std::move(choice)}, Strings());
}

}  // namespace culvert::elasticsearch
