#include <gtest/gtest.h>

#include <bit>
#include <format>
#include <random>

#include "data/cast.h"
#include "data/format_column.h"
#include "data/parse_column.h"
#include "data/type_guess.h"

namespace culvert {
namespace {

constexpr const char* kRefused = "<refused>";

std::string Shown(const ArrayPtr& array, const RowErrors& errors) {
  EXPECT_TRUE(array->ValidateFull().ok());
  return errors.empty() ? std::string(FormatText(*array).cells.back()) : kRefused;
}

std::string Reprint(const TypePtr& type, Cell text) {
  RowErrors errors;
  const ArrayPtr array = ParseColumn({.type = type}, {&text, 1}, {}, {errors, 0});
  return Shown(array, errors);
}

/// Casts a slice, so that code which forgets an array's offset fails.
std::string Cast(const TypePtr& from, Cell text, const Column& to) {
  RowErrors errors;
  const ArrayPtr source = ParseColumn({.type = from}, std::vector<Cell>{{}, {}, text}, {}, {errors, 0});
  EXPECT_TRUE(errors.empty());
  const ArrayPtr array = CastColumn(source->Slice(1), to, {errors, 0});
  EXPECT_TRUE(array->IsNull(0));
  return Shown(array, errors);
}

std::string Guess(const Strings& values) {
  TypeGuess guess;
  for (const auto& value : values) guess.ObserveText(value);
  return TypeName(guess.ToColumn(""));
}

TEST(Values, TextIsStoredExactlyOrRefused) {
  const std::vector<std::tuple<TypePtr, Cell, Cell>> cases = {
      {arrow::int8(), "-128", "-128"},
      {arrow::int8(), "128", kRefused},
      {arrow::int32(), " +1.0e3 ", "1000"},
      {arrow::int32(), "1.5", kRefused},
      {arrow::uint64(), "18446744073709551615", "18446744073709551615"},
      {arrow::uint64(), "-1", kRefused},
      {arrow::boolean(), "Yes", "true"},
      {arrow::boolean(), "2", kRefused},
      {DecimalType(5, 2), "-.5", "-0.50"},
      {DecimalType(5, 2), "999.990", "999.99"},
      {DecimalType(5, 2), "1000", kRefused},
      {DecimalType(5, 2), "0.001", kRefused},
      {DecimalType(5, 2), "1.2.3", kRefused},
      {DecimalType(5, 2), "18446744073709551617", kRefused},
      {DecimalType(50, 1), "-1e45", "-1000000000000000000000000000000000000000000000.0"},
      {arrow::float64(), "0.10000000000000001", "0.1"},
      {arrow::float64(), "9007199254740993", kRefused},
      {arrow::float64(), "1e999", kRefused},
      {arrow::float32(), "16777217", kRefused},
      {arrow::date32(), "2024/2/29", "2024-02-29"},
      {arrow::date32(), "1900-02-29", kRefused},
      {arrow::date32(), "0001-12-31 BC", "0001-12-31 BC"},
      {arrow::date32(), "01/02/2024", kRefused},
      {WallClockType(), "1969-12-31T23:59:59.999999", "1969-12-31 23:59:59.999999"},
      {WallClockType(), "2024-01-01 00:00:00.0000001", kRefused},
      {InstantType(), "1988-07-01 12:00+09:00", "1988-07-01 03:00:00+00"},
      {DurationType(), "-00:00:00.12", "-00:00:00.12"},
      {TimeType(), "24:00:01", kRefused},
      {arrow::utf8(), "\xC3", kRefused},
      {arrow::list(arrow::int8()), "[1, null]", "[1,null]"},
      {arrow::list(arrow::int8()), "[1, 300]", kRefused},
      {arrow::map(arrow::int32(), arrow::date32()), R"({"1": "2024-01-01"})", R"({"1":"2024-01-01"})"},
      {arrow::map(arrow::int32(), arrow::utf8()), R"({"x": "y"})", kRefused},
  };
  for (const auto& [type, text, expected] : cases) EXPECT_EQ(Reprint(type, text), expected) << text;
}

TEST(Values, HalvesOfACharacterInNeighbouringRowsAreNotText) {
  RowErrors errors;
  BuildBytes(arrow::utf8(), std::vector<Cell>{"a\xC3", "\xA9z"}, {errors, 0});
  EXPECT_EQ(errors.size(), 2);
}

TEST(Values, RandomBitsSurviveText) {
  std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed): failures must replay
  std::vector<int64_t> bits(20'000);
  for (auto& value : bits) value = static_cast<int64_t>(random()) >> (random() % 64);
  const auto nanos = arrow::timestamp(arrow::TimeUnit::NANO);
  for (const auto& type : {arrow::int64(), arrow::float64(), arrow::float32(), WallClockType(), InstantType(), nanos}) {
    const ArrayPtr array = Validity(bits.size()).Finish(type, {arrow::Buffer::Wrap(bits)});
    RowErrors errors;
    const ArrayPtr again = ParseColumn({.type = type}, FormatText(*array).cells, {}, {errors, 0});
    EXPECT_TRUE(again->Equals(*array, arrow::EqualOptions().nans_equal(true))) << type->ToString();
  }
}

TEST(Values, CastsKeepTheValueOrRefuse) {
  EXPECT_EQ(Cast(arrow::int64(), "-1", {.type = arrow::uint8()}), kRefused);
  EXPECT_EQ(Cast(arrow::int8(), "1", {.type = arrow::boolean()}), "true");
  EXPECT_EQ(Cast(arrow::int8(), "2", {.type = arrow::boolean()}), kRefused);
  EXPECT_EQ(Cast(arrow::boolean(), "true", {.type = DecimalType(3, 1)}), "1.0");
  EXPECT_EQ(Cast(arrow::int64(), "9007199254740993", {.type = arrow::float64()}), kRefused);
  EXPECT_EQ(Cast(arrow::float64(), "0.1234567891", {.type = arrow::float32()}), kRefused);
  EXPECT_EQ(Cast(arrow::float64(), "1.25", {.type = arrow::float64(), .fraction_digits = 1}), kRefused);
  EXPECT_EQ(Cast(DecimalType(9, 3), "1.250", {.type = DecimalType(4, 2)}), "1.25");
  EXPECT_EQ(Cast(DecimalType(9, 3), "1.251", {.type = DecimalType(4, 2)}), kRefused);
  EXPECT_EQ(Cast(WallClockType(), "2024-01-01 10:00:00.5", {.type = InstantType(), .fraction_digits = 1}),
            "2024-01-01 10:00:00.5+00");
  EXPECT_EQ(Cast(WallClockType(), "2024-01-01 10:00:00.5", {.type = WallClockType(), .fraction_digits = 0}), kRefused);
  EXPECT_EQ(Cast(arrow::utf8(), "上海", {.type = arrow::utf8(), .length = 2}), "上海");
  EXPECT_EQ(Cast(arrow::utf8(), "ab ", {.type = arrow::utf8(), .length = 2}), kRefused);
  EXPECT_EQ(Cast(arrow::binary(), "\xFF", {.type = arrow::utf8()}), kRefused);
  EXPECT_EQ(Cast(arrow::list(arrow::int64()), "[1,2]", {.type = arrow::list(arrow::int16())}), "[1,2]");
}

TEST(Values, GuessesChangeNoValue) {
  EXPECT_EQ(Guess({"1", "", "-20"}), "bigint");
  EXPECT_EQ(Guess({"1", "007"}), "string");
  EXPECT_EQ(Guess({"1", "+1"}), "string");
  EXPECT_EQ(Guess({"1", "1E5"}), "string");
  EXPECT_EQ(Guess({"9223372036854775808"}), "decimal(38, 0)");
  EXPECT_EQ(Guess({"12.5", "3.99"}), "decimal(18, 2)");
  EXPECT_EQ(Guess({"0.5", "0.30000000000000004"}), "double");
  EXPECT_EQ(Guess({"0.5", "2418474.103366277600000001"}), "decimal(38, 18)");
  EXPECT_EQ(Guess({"1.5e-7", "9007199254740993"}), "string");
  EXPECT_EQ(Guess({"2024-01-01 10:00:00", "2024-01-01T10:00:00Z"}), "string");
  EXPECT_EQ(Guess({"01/02/2024"}), "string");
  EXPECT_EQ(Guess({"TRUE", "false"}), "boolean");
}

}  // namespace
}  // namespace culvert
