#include <arrow/array/util.h>
#include <arrow/scalar.h>

#include "base/wall_clock.h"
#include "data/calendar.h"
#include "data/java_time.h"
#include "transforms/builtin.h"
#include "transforms/reshape.h"

namespace culvert::transforms {
namespace {

constexpr Option kName{.key = "field_name", .help = "The new column.", .required = true};
constexpr Option kFormat{.key = "format",
                         .help =
                             "A Java pattern such as yyyy-MM-dd HH:mm:ss for text, or epoch_millis or epoch_seconds "
                             "for a number. By default the column is an instant."};
constexpr Option kZone{.key = "time_zone", .fallback = "UTC", .help = "The zone that a pattern shows."};

using Stamp = std::function<std::shared_ptr<arrow::Scalar>(int64_t micros)>;

template <typename T>
T Checked(const Options& options, const Option& option) {
  try {
    return T(options.String(option));
  } catch (const Error& error) {
    throw options.Mistake(option, error.what(), error.hint());
  }
}

Stamp StampOf(const Options& options) {
  const std::string format = options.String(kFormat);
  if (format.empty())
    return [](int64_t micros) { return std::make_shared<arrow::TimestampScalar>(micros, InstantType()); };
  if (format == "epoch_millis" || format == "epoch_seconds")
    return [unit = format == "epoch_millis" ? 1000 : kMicrosPerSecond](int64_t micros) {
      return arrow::MakeScalar(micros / unit);
    };
  if (format.contains('%'))
    throw options.Mistake(kFormat, "'format' is a Java pattern, which has no %",
                          "write, for example, yyyy-MM-dd HH:mm:ss");
  return [pattern = Checked<TimePattern>(options, kFormat), zone = Checked<TimeZone>(options, kZone)](int64_t micros) {
    const int64_t offset = zone.OffsetSeconds(micros);
    std::string text;
    pattern.Format(micros + offset * kMicrosPerSecond, offset, text);
    return arrow::MakeScalar(std::move(text));
  };
}

std::unique_ptr<Transform> MakeTimestampAdd(const Options& options) {
  const auto bind = [name = options.String(kName), stamp = StampOf(options)](const TableSchema& input) {
    Layout layout(input);
    layout.PutComputed({name, stamp(0)->type});
    return Reshape(std::move(layout), [stamp](const TransformCall& call, Transformed& /*result*/) {
      return arrow::ArrayVector{Unwrap(arrow::MakeArrayFromScalar(*stamp(MicrosSince1970()), call.batch.size()))};
    });
  };
  return MakeTransform(bind, {.ignores_types = true});
}

}  // namespace
}  // namespace culvert::transforms

namespace culvert {

void RegisterTimestampAdd(Registry& registry) {
  using namespace transforms;
  registry.transforms.push_back({.name = "timestamp-add",
                                 .summary = "Adds the time at which each row passes.",
                                 .example = "field_name = sync_time",
                                 .options = {kName, kFormat, kZone},
                                 .make = MakeTimestampAdd});
}

}  // namespace culvert
