#include "formats/patterned_times.h"

#include "data/calendar.h"
#include "data/format_column.h"
#include "data/java_time.h"

namespace culvert {
namespace {

using arrow::Type;

constexpr int64_t kNanosPerSecond = 1'000'000'000;

class PatternedEncoder final : public FileEncoder {
 public:
  PatternedEncoder(const OutputFormat& format, const TimePatterns& patterns, const RunContext& context,
                   TableSchema table, ByteSink& file)
      : table_(std::move(table)) {
    for (auto& column : table_.columns) {
      const Type::type id = column.type->id();
      patterns_.push_back(
          id == Type::DATE32
              ? patterns.date
              : (id == Type::TIME64 ? patterns.time : (id == Type::TIMESTAMP ? patterns.timestamp : "")));
      if (!patterns_.back().empty()) column.type = arrow::utf8();
    }
    encoder_ = format(context, table_, file);
  }

  void Write(const arrow::RecordBatch& rows) override {
    arrow::ArrayVector arrays = rows.columns();
    for (size_t i = 0; i < arrays.size(); ++i) {
      if (!patterns_[i].empty()) arrays[i] = ToText(*arrays[i], TimePattern::Plain(patterns_[i]));
    }
    encoder_->Write(*arrow::RecordBatch::Make(table_.ToArrow(), rows.num_rows(), std::move(arrays)));
  }

  void End() override { encoder_->End(); }

 private:
  static ArrayPtr ToText(const arrow::Array& array, const TimePattern& pattern) {
    const int64_t unit_nanos = PowerOfTen(9 - FractionDigits(*array.type()));
    const int64_t units_per_day = 86'400 * kNanosPerSecond / unit_nanos;
    TextColumnBuilder builder;
    for (int64_t row = 0; row < array.length(); ++row, builder.EndValue()) {
      if (array.IsNull(row)) continue;
      if (array.type_id() == Type::DATE32) {
        pattern.FormatDay(array.data()->GetValues<int32_t>(1)[row], 0, builder.text());
        continue;
      }
      const int64_t units = array.data()->GetValues<int64_t>(1)[row];
      const int64_t days = array.type_id() == Type::TIME64 ? 0 : FloorDivide(units, units_per_day);
      pattern.FormatDay(days, (units - days * units_per_day) * unit_nanos, builder.text());
    }
    RowErrors errors;
    return BuildBytes(arrow::utf8(), builder.Finish(&array).cells, {errors, 0});
  }

  TableSchema table_;
  Strings patterns_;
  std::unique_ptr<FileEncoder> encoder_;
};

}  // namespace

OutputFormat WithTimePatterns(OutputFormat format, TimePatterns patterns) {
  if (patterns.date.empty() && patterns.time.empty() && patterns.timestamp.empty()) return format;
  return [format = std::move(format), patterns = std::move(patterns)](const RunContext& context,
                                                                      const TableSchema& table, ByteSink& file) {
    return std::make_unique<PatternedEncoder>(format, patterns, context, table, file);
  };
}

}  // namespace culvert
