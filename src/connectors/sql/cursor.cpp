#include "connectors/sql/cursor.h"

#include <algorithm>

#include "api/time_span.h"
#include "base/formatted.h"
#include "base/log.h"
#include "base/wall_clock.h"
#include "data/calendar.h"
#include "data/parse_column.h"
#include "data/pick_rows.h"
#include "data/row_keys.h"

namespace culvert::sql {
namespace {

constexpr Option kCursor{.key = "cursor",
                         .help = "Read only rows in which this column has reached the last run's highest value."};
constexpr Option kOverlap{.key = "overlap",
                          .help =
                              "How far behind the cursor to look for late commits: a time (default 5m), or a "
                              "number for a column of numbers (default 0).",
                          .role = OptionRole::kTuning};

constexpr int64_t kUsualOverlapMicros = 300 * kMicrosPerSecond;
constexpr size_t kHashLength = 16;
constexpr size_t kMostWindowRows = 500'000;
constexpr const char* kCopyAll = "pass --forget to copy all rows again";

Strings HashRows(const Batch& rows, const std::vector<size_t>& columns) {
  const TextColumn encoded = EncodeKeys(rows, columns);
  return {std::from_range, encoded.cells | std::views::transform(StableHash)};
}

/// The values of a cursor column as literals.
class Scale {
 public:
  Scale(const Connection& connection, Column column, const CursorSettings& settings)
      : connection_(connection), column_(std::move(column)) {
    const arrow::Type::type type = column_.type->id();
    const bool is_number = arrow::is_integer(type) || arrow::is_decimal(type) || column_.meaning == Meaning::kNumber;
    if (!connection.IsOrdered(column_) || arrow::is_nested(type) || arrow::is_floating(type) ||
        type == arrow::Type::BOOL)
      throw Mistake("cannot be a cursor", "choose a time of change, or a number that rises");
    if (is_time() ? settings.overlap_count.value_or(0) != 0 : settings.overlap_micros.has_value())
      throw Mistake("does not fit the overlap", is_time() ? "give a time, such as 10m" : "give a plain number");
    overlap_ = settings.overlap_micros.value_or(settings.overlap_count.value_or(is_time() ? kUsualOverlapMicros : 0));
    if (!is_time() && !is_number && overlap_ != 0) throw Mistake("cannot have an overlap", "only ties are read again");
  }

  bool is_time() const { return column_.type->id() == arrow::Type::TIMESTAMP || is_date(); }

  std::string Literal(const std::string& text) const { return LiteralOf(Parse(text)); }

  std::string LessOverlap(const std::string& text) const {
    if (overlap_ == 0) return Literal(text);
    if (is_time()) {
      const ArrayPtr value = Parse(text);
      const int64_t micros =
          is_date() ? value->data()->GetValues<int32_t>(1)[0] * kMicrosPerDay : value->data()->GetValues<int64_t>(1)[0];
      return AtTime(micros - overlap_);
    }
    int64_t lower = 0;
    const auto whole = ToInteger(text.substr(0, text.find('.')));
    if (!whole || __builtin_sub_overflow(*whole, overlap_, &lower))
      throw Mistake(Formatted("has the value {}, from which no overlap can be taken", Excerpt(text)), "leave it out");
    return std::to_string(lower);
  }

  std::string AtTime(int64_t micros) const {
    const std::array cells{Cell("")};
    const auto build = [&]<typename T>(T value) {
      return LiteralOf(BuildFixed<T>(column_.type, cells, [&](Cell /*cell*/, size_t /*row*/, T& out) {
        out = value;
        return true;
      }));
    };
    using std::chrono::days;
    return is_date() ? build(static_cast<int32_t>(std::chrono::floor<days>(std::chrono::microseconds(micros)).count()))
                     : build(micros);
  }

 private:
  bool is_date() const { return column_.type->id() == arrow::Type::DATE32; }
  std::string LiteralOf(const ArrayPtr& value) const { return std::string(connection_.Literals(*value).cells[0]); }

  ArrayPtr Parse(const std::string& text) const {
    RowErrors errors;
    ArrayPtr value = ParseColumn(column_, std::array{Cell(text)}, {ParseRules::Syntax::kCsv}, {errors, 0});
    if (!errors.empty()) throw Mistake(Formatted("cannot hold the saved cursor '{}'", Excerpt(text)), kCopyAll);
    return value;
  }

  Error Mistake(const std::string& problem, const std::string& hint) const {
    return {Code::kJob, Formatted("column '{}' of type {} {}", column_.name, TypeName(column_), problem), hint};
  }

  const Connection& connection_;
  Column column_;
  int64_t overlap_ = 0;
};

std::optional<std::string> ReadHighest(Connection& connection, const ReadStyle& style, const Column& column,
                                       const std::string& from, const std::string& filter) {
  const std::string name = connection.Quote(column.name);
  const TableSchema table{.columns = {column}};
  const auto rows =
      connection.Read(table,
                      {Formatted("(SELECT {0} FROM {1} WHERE {2}{3}) highest", name, from,
                                 AllOf({filter, name + " IS NOT NULL"}), connection.OneRow(name + " DESC"))},
                      style);
  std::optional<std::string> highest;
  while (const auto row = rows->Next()) {
    if (row->batch.size() == 1 && !row->batch.rows->column(0)->IsNull(0))
      highest = FormatText(*row->batch.rows->column(0)).cells[0];
  }
  return highest;
}

RowList ListRows(Connection& connection, const ReadStyle& style, const TableSchema& table, const Selection& selection) {
  RowList list{table.ColumnNames()};
  const auto rows = connection.Read(table, selection, style);
  while (const auto next = rows->Next()) {
    list.hashes += Join(HashRows(next->batch, table.IndexesOf(list.columns)), "");
    if (list.hashes.size() <= kMostWindowRows * kHashLength) continue;
    throw Error(Code::kJob,
                Formatted("more than {} rows lie within the overlap, tie with the highest cursor or have none, and "
                          "each would have to be remembered",
                          WithThousands(kMostWindowRows)),
                "lower --overlap, choose a finer cursor, or upsert into the target");
  }
  return list;
}

}  // namespace

OptionTable CursorSettings::Table() { return {kCursor, kOverlap}; }

CursorSettings::CursorSettings(const Options& options) : column(options.String(kCursor)) {
  if (!options.Has(kOverlap)) return;
  if (column.empty()) throw options.Mistake(kOverlap, "'overlap' needs 'cursor'");
  overlap_count = ToInteger(options.String(kOverlap));
  if (overlap_count.value_or(-1) < 0) overlap_micros = MicrosOf(options, kOverlap, 0);
}

CursorStep AdvanceCursor(Connection& connection, const ReadStyle& style, const CursorSettings& settings,
                         const TableSchema& whole, const TableSchema& read, const CursorMemory& before, bool may_repeat,
                         Scan& scan) {
  const Column& column = whole.columns[whole.IndexOf(settings.column)];
  if (!before.column.empty() && before.column != column.name)
    throw Error(Code::kJob, Formatted("the saved cursor is on column '{}'", before.column), kCopyAll);
  const Scale scale(connection, column, settings);
  const std::string name = connection.Quote(column.name);
  const auto from = [&](const std::string& literal) {
    return Formatted("{} >= {}{}", name, literal, column.nullable ? Formatted(" OR {} IS NULL", name) : "");
  };
  CursorStep step{.copied = may_repeat ? RowList{} : before.window, .after = {column.name}};
  std::string is_new;
  if (before.highest && may_repeat) {
    is_new = from(scale.LessOverlap(*before.highest));
  } else if (before.highest) {
    is_new = step.copied.columns.empty() ? name + " > " + scale.Literal(*before.highest) : from(before.window_start);
  }
  for (const auto& listed : step.copied.columns) {
    if (!step.copied.hashes.empty() && !read.Find(listed))
      throw Error(Code::kJob, Formatted("column '{}' is gone, so the last run's rows cannot be told", listed),
                  kCopyAll);
  }
  if (!is_new.empty()) LogInfo("{}: reading rows with {}", whole.id.ToString(), is_new);

  // One row dated far ahead would otherwise hide all changes until then.
  const std::string is_credible =
      scale.is_time() ? name + " <= " + scale.AtTime(MicrosSince1970() + kMicrosPerDay) : "";
  const auto highest = ReadHighest(connection, style, column, scan.from, AllOf({scan.filter, is_new, is_credible}));
  step.after.highest = highest ? highest : before.highest;
  const std::string filter = std::exchange(scan.filter, AllOf({scan.filter, is_new}));
  if (may_repeat) return step;

  if (step.after.highest) step.after.window_start = scale.LessOverlap(*step.after.highest);
  const std::string in_window = step.after.highest ? from(step.after.window_start) : "1 = 1";
  step.after.window = ListRows(connection, style, read, {scan.from, AllOf({filter, in_window})});
  scan.window = AllOf({scan.filter, in_window});
  scan.filter = AllOf({scan.filter, step.after.highest ? name + " < " + step.after.window_start : "1 = 0"});
  return step;
}

CursorSieve::Set::Set(const RowList& list, const TableSchema& table) {
  if (list.hashes.empty()) return;
  columns = table.IndexesOf(list.columns);
  for (size_t at = 0; at < list.hashes.size(); at += kHashLength)
    sorted_hashes.push_back(list.hashes.substr(at, kHashLength));
  std::ranges::sort(sorted_hashes);
}

std::vector<bool> CursorSieve::Set::Holds(const Batch& rows) const {
  if (sorted_hashes.empty()) return std::vector<bool>(rows.size());
  return {std::from_range, HashRows(rows, columns) | std::views::transform([&](const std::string& hash) {
                             return std::ranges::binary_search(sorted_hashes, hash);
                           })};
}

CursorSieve::CursorSieve(const CursorStep& step, const TableSchema& table)
    : copied_(step.copied, table), window_(step.after.window, table) {}

CheckedBatch CursorSieve::Sift(const CheckedBatch& rows, bool is_window) const {
  const std::vector<bool> is_copied = copied_.Holds(rows.batch);
  const std::vector<bool> is_due = is_window ? window_.Holds(rows.batch) : std::vector(rows.batch.size(), true);
  std::vector<int64_t> kept;
  for (int64_t row = 0; row < rows.batch.size(); ++row) {
    if (is_due[row] && !is_copied[row]) kept.push_back(row);
  }
  return PickRows(rows, kept);
}

}  // namespace culvert::sql
