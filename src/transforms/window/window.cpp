// Mole's window-aggregate-processor. A window is given out once a row's time, less the allowed lateness, passes its
// end. That is decided row by row, so the result does not depend on how rows fall into batches or checkpoints.

#include <algorithm>
#include <limits>
#include <ranges>
#include <unordered_map>

#include "api/spread.h"
#include "api/time_span.h"
#include "base/formatted.h"
#include "data/calendar.h"
#include "data/format_column.h"
#include "data/parse_column.h"
#include "transforms/builtin.h"
#include "transforms/reshape.h"
#include "transforms/window/aggregates.h"
#include "transforms/window/event_times.h"

namespace culvert::transforms {
namespace {

constexpr int64_t kMostWindowsForRow = 10'000;

constexpr Option kTimeField{.key = "time_field",
                            .help = "The event time: a timestamp, a date, ISO text, or a number since 1970.",
                            .required = true};
constexpr Option kTimeUnit{.key = "time_unit", .fallback = "ms", .help = "Of such a number.", .choices = "s,ms,us"};
constexpr Option kWindow{
    .key = "window", .help = "The length of a window, such as 500ms, 30s, 1m, 2h or 1d.", .required = true};
constexpr Option kSlide{.key = "slide", .help = "How often one starts; by default when the last ends."};
constexpr Option kLateness{.key = "allowed_lateness",
                           .fallback = "0s",
                           .help = "How far a row may lag behind the latest time, and still be sure to count."};
constexpr Option kGroupBy{
    .key = "group_by", .type = OptionType::kList, .help = "The columns whose values form groups."};
constexpr Option kAggregates{.key = "aggregates",
                             .type = OptionType::kTree,
                             .help = "A list of blocks with name, function (count, sum, avg, min or max) and field.",
                             .required = true};
constexpr Option kName{.key = "name", .help = "The new column.", .required = true};
constexpr Option kFunction{.key = "function", .required = true, .choices = "count,sum,avg,min,max"};
constexpr Option kField{.key = "field", .help = "The column to aggregate; count needs none."};

struct Rules {
  struct Wanted {
    ConfigNode name;
    Aggregate::Function function;
    std::optional<ConfigNode> field;
  };

  explicit Rules(const Options& options)
      : time_field(NodeOf(options, kTimeField)),
        unit_micros(options.String(kTimeUnit) == "s" ? kMicrosPerSecond
                                                     : (options.String(kTimeUnit) == "ms" ? 1000 : 1)),
        is_unit_given(options.Has(kTimeUnit)),
        length(MicrosOf(options, kWindow, 1)),
        slide(options.Has(kSlide) ? MicrosOf(options, kSlide, 1) : length),
        lateness(MicrosOf(options, kLateness, 0)) {
    if (slide > length)
      throw options.Mistake(kSlide, "'slide' is longer than 'window', so rows between windows would be lost");
    if (length / slide > kMostWindowsForRow)
      throw options.Mistake(kSlide, "each row would be in more than 10,000 windows", "make 'slide' longer");
    if (!options.List(kGroupBy).empty()) group_by = ItemsOf(options, kGroupBy);
    for (const auto& block : ItemsOf(options, kAggregates)) {
      const Options aggregate = options.Nested(block, {kName, kFunction, kField});
      const Strings functions = SplitTrimmed(kFunction.choices, ',');
      const auto function = static_cast<Aggregate::Function>(std::ranges::find(functions, aggregate.String(kFunction)) -
                                                             functions.begin());
      const bool counts_rows =
          function == Aggregate::Function::kCount && (!aggregate.Has(kField) || aggregate.String(kField) == "*");
      aggregates.push_back(
          {NodeOf(aggregate, kName), function, counts_rows ? std::nullopt : std::optional(NodeOf(aggregate, kField))});
    }
  }

  ConfigNode time_field;
  int64_t unit_micros;
  bool is_unit_given;
  int64_t length;
  int64_t slide;
  int64_t lateness;
  std::vector<ConfigNode> group_by;
  std::vector<Wanted> aggregates;
};

/// A group's values as one text: each as its size, a colon and itself, and NULL as a dash.
void AppendToKey(Cell value, std::string& key) {
  if (IsNull(value)) {
    key += '-';
  } else {
    key.append(std::to_string(value.size())).append(":").append(value);
  }
}

Cell TakeFromKey(std::string_view& key) {
  if (key[0] == '-') {
    key.remove_prefix(1);
    return {};
  }
  const size_t start = key.find(':') + 1;
  const size_t size = ToInteger(key.substr(0, start - 1)).value_or(0);
  return std::exchange(key, key.substr(start + size)).substr(start, size);
}

size_t PartOfKey(const std::string& key, size_t parts) { return std::hash<std::string>{}(key) % parts; }

class Windows final : public Transformer, public KeyedTransformer {
 public:
  Windows(const Rules& rules, const TransformSetup& setup)
      : rules_(rules),
        time_column_(static_cast<int>(ColumnNamed(setup.input(), rules.time_field))),
        event_times_(rules.time_field.text, rules.unit_micros, rules.is_unit_given),
        most_bytes_(setup.context.memory_bytes) {
    const TableSchema& input = setup.input();
    if (input.has_changes)
      throw Error(Code::kJob, "windows cannot take back the rows that updates and deletes replace",
                  "put FilterRowKind or RowKindExtractor first");
    const Column& time = input.columns[time_column_];
    const arrow::Type::type id = time.type->id();
    const bool is_calendar = id == arrow::Type::TIMESTAMP || id == arrow::Type::DATE32;
    if (!is_calendar && !arrow::is_numeric(id) && !arrow::is_decimal(id) && id != arrow::Type::STRING)
      throw rules.time_field.Mistake(Formatted("'{}' is {}, and no time", time.name, TypeName(time)),
                                     std::string(kTimeField.help));
    const TypePtr bound_type = is_calendar && !IsInstant(*time.type) ? WallClockType() : InstantType();
    output_ = {.id = input.id, .columns = {{"window_start", bound_type, false}, {"window_end", bound_type, false}}};
    for (const auto& name : rules.group_by) {
      groups_.push_back(ColumnNamed(input, name));
      Column column = input.columns[groups_.back()];
      column.auto_increment = column.generated = false;
      AddOutput(std::move(column), name);
    }
    for (const auto& [name, function, field] : rules.aggregates) {
      aggregates_.emplace_back(name.text, function, input,
                               field ? std::optional(ColumnNamed(input, *field)) : std::nullopt);
      AddOutput(aggregates_.back().output(), name);
    }
  }

  const TableSchema& output() const override { return output_; }

  Transformed Apply(const TransformCall& call) override {
    Transformed result;
    const std::vector<int64_t> clocks = std::exchange(clocks_, {});
    ForEachRow(call.batch, result.errors, [&](int64_t row, std::optional<int64_t> time, const std::string& key) {
      if (!clocks.empty()) watermark_ = clocks[row];
      if (time && !Add(*time, key, row)) ++result.late;
    });
    result.rows = GiveOut(watermark_);
    if (bytes_ > most_bytes_) {
      throw Error(Code::kFailed, Formatted("the open windows need more than the job's {} MB", most_bytes_ >> 20),
                  "raise --memory, or use fewer groups, shorter windows or less lateness", rules_.time_field.where);
    }
    return result;
  }

  Transformed Flush() override { return {GiveOut(std::numeric_limits<int64_t>::max())}; }

  Json Snapshot() const override { return {{"watermark", watermark_}, {"windows", open_}}; }

  void Restore(const Json& state) override {
    state.at("watermark").get_to(watermark_);
    state.at("windows").get_to(open_);
    for (const auto& key : open_ | std::views::values | std::views::join | std::views::keys) bytes_ += BytesOf(key);
  }

  std::vector<size_t> key() const override {
    return {std::from_range, std::views::iota(size_t{2}, 2 + groups_.size())};
  }

  std::vector<Share> Deal(const Batch& batch, size_t parts) override {
    std::vector<Share> shares(parts);
    std::vector<std::vector<int64_t>> rows(parts);
    RowErrors errors;
    ForEachRow(batch, errors, [&](int64_t row, std::optional<int64_t> /*time*/, const std::string& group) {
      const size_t part = PartOfKey(group, parts);
      rows[part].push_back(row);
      shares[part].clocks.push_back(watermark_);
    });
    for (size_t part = 0; part < parts; ++part) shares[part].rows = batch.Take(rows[part]);
    return shares;
  }

  int64_t clock() const override { return watermark_; }
  void Expect(std::vector<int64_t> clocks) override { clocks_ = std::move(clocks); }
  Transformed AdvanceTo(int64_t time) override { return {GiveOut(watermark_ = time)}; }

  Json PartOf(const Json& state, size_t part, size_t parts) const override {
    auto windows = state.at("windows").get<std::map<int64_t, Window>>();
    for (auto& window : std::views::values(windows))
      std::erase_if(window, [&](const auto& group) { return PartOfKey(group.first, parts) != part; });
    return {{"watermark", state.at("watermark")}, {"windows", windows}};
  }

  Json Merge(std::span<const Json> states) const override {
    std::map<int64_t, Window> all;
    for (const Json& state : states) {
      for (auto& [start, window] : state.at("windows").get<std::map<int64_t, Window>>()) all[start].merge(window);
    }
    return {{"watermark", states.front().at("watermark")}, {"windows", all}};
  }

 private:
  using Window = std::unordered_map<std::string, std::vector<Accumulator>>;  ///< By group.

  /// Calls `visit(row, time, key)`, without a time for a bad row, and then lets the row advance the watermark.
  template <typename Visit>
  void ForEachRow(const Batch& batch, RowErrors& errors, const Visit& visit) {
    const std::vector<int64_t> times = event_times_.Read(batch.rows->column(time_column_), {errors, time_column_});
    for (auto& aggregate : aggregates_) aggregate.Load(batch, errors);
    std::vector<bool> is_bad(times.size());
    for (const auto& error : errors) is_bad[error.row] = true;
    const std::vector<TextColumn> groups(std::from_range, groups_ | std::views::transform([&](size_t column) {
                                                            return FormatText(*batch.rows->column(column));
                                                          }));
    std::string group_key;
    for (int64_t row = 0; row < batch.size(); ++row) {
      group_key.clear();
      for (const auto& group : groups) AppendToKey(group.cells[row], group_key);
      visit(row, is_bad[row] ? std::nullopt : std::optional(times[row]), group_key);
      if (!is_bad[row]) watermark_ = std::max(watermark_, times[row] - rules_.lateness);
    }
  }

  void AddOutput(Column column, const ConfigNode& name) {
    if (std::ranges::contains(output_.columns, column.name, &Column::name))
      throw name.Mistake(Formatted("two columns would be called '{}'", column.name));
    output_.columns.push_back(std::move(column));
  }

  int64_t BytesOf(const std::string& key) const {
    return 100 + std::ssize(key) + aggregates_.size() * sizeof(Accumulator);
  }

  /// Returns whether any of the row's windows was still open.
  bool Add(int64_t time, const std::string& key, int64_t row) {
    bool is_in_time = false;
    for (int64_t start = FloorDivide(time, rules_.slide) * rules_.slide;
         start + rules_.length > std::max(time, watermark_); start -= rules_.slide) {
      const auto [group, is_new] = open_[start].try_emplace(key, aggregates_.size());
      if (is_new) bytes_ += BytesOf(key);
      for (size_t i = 0; i < aggregates_.size(); ++i) aggregates_[i].Add(row, group->second[i]);
      is_in_time = true;
    }
    return is_in_time;
  }

  /// The rows of the windows that end by `time`, which are then forgotten; null if there are none.
  std::shared_ptr<arrow::RecordBatch> GiveOut(int64_t time) {
    std::vector<std::pair<int64_t, const Window::value_type*>> rows;
    auto window = open_.begin();
    for (; window != open_.end() && window->first + rules_.length <= time; ++window) {
      for (const auto& group : window->second) rows.emplace_back(window->first, &group);
    }
    if (rows.empty()) return nullptr;
    std::ranges::sort(rows, {}, [](const auto& row) { return std::tie(row.first, row.second->first); });
    arrow::ArrayVector arrays;
    for (const int64_t offset : {int64_t{0}, rules_.length}) {
      std::vector<int64_t> bounds(std::from_range,
                                  rows | std::views::transform([&](const auto& row) { return row.first + offset; }));
      arrays.push_back(
          Validity(rows.size()).Finish(output_.columns[0].type, {arrow::Buffer::FromVector(std::move(bounds))}));
    }
    std::vector<std::string_view> keys(std::from_range, rows | std::views::transform([](const auto& row) {
                                                          return std::string_view(row.second->first);
                                                        }));
    for (size_t i = 0; i < groups_.size(); ++i) {
      RowErrors none;
      const std::vector<Cell> cells(std::from_range, keys | std::views::transform(TakeFromKey));
      arrays.push_back(ParseColumn(output_.columns[arrays.size()], cells, {ParseRules::Syntax::kCsv}, {none, 0}));
    }
    for (size_t i = 0; i < aggregates_.size(); ++i)
      arrays.push_back(aggregates_[i].Finish(
          {std::from_range, rows | std::views::transform([&](const auto& row) { return &row.second->second[i]; })}));
    for (const auto& row : rows) bytes_ -= BytesOf(row.second->first);
    open_.erase(open_.begin(), window);
    return arrow::RecordBatch::Make(output_.ToArrow(), std::ssize(rows), std::move(arrays));
  }

  const Rules& rules_;
  int time_column_;
  EventTimes event_times_;
  int64_t most_bytes_;
  TableSchema output_;
  std::vector<size_t> groups_;
  std::vector<Aggregate> aggregates_;
  int64_t watermark_ = std::numeric_limits<int64_t>::min();
  std::vector<int64_t> clocks_;
  std::map<int64_t, Window> open_;  ///< By start.
  int64_t bytes_ = 0;
};

class WindowAggregate final : public Transform {
 public:
  explicit WindowAggregate(const Options& options) : rules_(options) {}

  Pace PaceFor(std::optional<size_t> /*endless*/) const override { return Pace::kStateful; }
  std::unique_ptr<Transformer> Bind(const TransformSetup& setup) const override {
    return std::make_unique<Windows>(rules_, setup);
  }

 private:
  Rules rules_;
};

}  // namespace
}  // namespace culvert::transforms

namespace culvert {

void RegisterWindowAggregate(Registry& registry) {
  using namespace transforms;
  registry.transforms.push_back(
      {.name = "window-aggregate-processor",
       .aliases = {"window-aggregate"},
       .summary = "Aggregates rows in tumbling or sliding windows of event time.",
       .example = "time_field = at, window = 1m, group_by = [city], aggregates = [{ name = total, function = sum, "
                  "field = amount }]",
       .options = {kTimeField, kTimeUnit, kWindow, kSlide, kLateness, kGroupBy, kAggregates},
       .make = [](const Options& options) { return std::make_unique<WindowAggregate>(options); }});
}

}  // namespace culvert
