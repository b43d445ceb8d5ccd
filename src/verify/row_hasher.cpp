#include "verify/row_hasher.h"

#include <algorithm>
#include <cmath>

#include "base/formatted.h"
#include "data/bitmap.h"
#include "data/cast.h"
#include "data/format_bytes.h"
#include "data/format_column.h"
#include "data/parse_number.h"
#include "data/scientific.h"

namespace culvert::verify {
namespace {

using Form = ComparedColumn::Form;

constexpr uint64_t kNullHash = 0x9E3779B97F4A7C15;
constexpr uint64_t kUnfitHash = 0xC2B2AE3D27D4EB4F;

uint64_t HashBytes(std::string_view bytes) { return std::hash<std::string_view>{}(bytes); }
uint64_t Chain(uint64_t so_far, uint64_t next) { return Mix(Mix(so_far + kNullHash) ^ next); }

/// The same for `1.50`, `1.5` and `15e-1`.
uint64_t HashNumber(std::string_view text) {
  const auto number = Scientific::Parse(text);
  if (!number) return HashBytes(text);
  return Chain(HashBytes(number->digits), static_cast<uint64_t>(number->exponent) * 2 + (number->negative ? 1 : 0));
}

/// Hashes a document by its meaning: without its spaces, its escapes or the order of its members.
class JsonHasher final : public nlohmann::json_sax<Json> {
 public:
  static uint64_t Of(std::string_view text) {
    JsonHasher hasher;
    return Json::sax_parse(text, &hasher) ? hasher.open_.front().hash : HashBytes(text);
  }

  bool null() override { return Add('0', 0); }
  bool boolean(bool value) override { return Add('b', value ? 1 : 0); }
  bool number_integer(int64_t value) override { return Add('n', HashNumber(std::to_string(value))); }
  bool number_unsigned(uint64_t value) override { return Add('n', HashNumber(std::to_string(value))); }
  bool number_float(double /*value*/, const std::string& text) override { return Add('n', HashNumber(text)); }
  bool string(std::string& text) override { return Add('s', HashBytes(text)); }
  bool binary(binary_t& /*bytes*/) override { return false; }
  bool start_object(size_t /*size*/) override { return Open(/*is_object=*/true); }
  bool start_array(size_t /*size*/) override { return Open(/*is_object=*/false); }
  bool end_object() override { return Close('{'); }
  bool end_array() override { return Close('['); }
  bool key(std::string& name) override {
    open_.back().name = HashBytes(name);
    return true;
  }
  bool parse_error(size_t /*at*/, const std::string& /*token*/, const Json::exception& /*error*/) override {
    return false;
  }

 private:
  struct Container {
    bool is_object = false;
    uint64_t hash = 0;
    uint64_t name = 0;
  };

  bool Add(char kind, uint64_t content) {
    Container& parent = open_.back();
    const uint64_t value = Chain(kind, content);
    parent.hash = parent.is_object ? parent.hash + Chain(parent.name, value) : Chain(parent.hash, value);
    return true;
  }

  bool Open(bool is_object) {
    open_.push_back({is_object});
    return true;
  }

  bool Close(char kind) {
    const uint64_t content = open_.back().hash;
    open_.pop_back();
    return Add(kind, content);
  }

  std::vector<Container> open_{{}};
};

/// The same for a set as Roaring bytes of any layout, or as text that lists its numbers.
uint64_t HashBitmap(Cell value) {
  if (const std::optional<Bitmap> bitmap = Bitmap::Parse(value)) return bitmap->Hash();
  std::vector<uint64_t> numbers;
  for (const auto& item : SplitTrimmed(value.starts_with('[') ? value.substr(1, value.size() - 2) : value, ',')) {
    uint64_t number = 0;
    numbers.push_back(ParseInteger(item, number) == nullptr ? number : HashBytes(item));
  }
  return Bitmap(numbers).Hash();
}

/// ClickHouse's `uniq` ends with hashes of four bytes, whose order changes when the server reads and writes them.
uint64_t HashUniqState(Cell state) {
  uint64_t sum = 0;
  for (; state.size() > 5; state.remove_suffix(4)) sum += HashBytes(state.substr(state.size() - 4));
  return Chain(HashBytes(state), sum);
}

uint64_t HashText(Form form, Cell text) {
  switch (form) {
    case Form::kPadded:
      return HashBytes(text.substr(0, text.find_last_not_of(' ') + 1));
    case Form::kCaseless:
      return HashBytes(Lower(text));
    case Form::kNumber:
      return HashNumber(text);
    case Form::kJson:
      return JsonHasher::Of(text);
    case Form::kBitmap:
      return HashBitmap(text);
    case Form::kUniqState:
      return HashUniqState(text);
    default:
      return HashBytes(text);
  }
}

template <typename Bits, typename Real = Bits>
void HashFixed(const arrow::Array& array, std::vector<uint64_t>& hashes) {
  const Bits* values = array.data()->GetValues<Bits>(1);
  for (size_t row = 0; row < hashes.size(); ++row) {
    const bool is_nan = std::is_floating_point_v<Real> && std::isnan(std::bit_cast<Real>(values[row]));
    hashes[row] = Mix(is_nan ? 1 : values[row]) + (is_nan ? 1 : 0);
  }
}

void HashValues(const arrow::Array& array, Form form, std::vector<uint64_t>& hashes) {
  const arrow::Type::type id = array.type_id();
  const int width = array.type()->byte_width();
  if (id == arrow::Type::DOUBLE) {
    HashFixed<uint64_t, double>(array, hashes);
  } else if (id == arrow::Type::FLOAT) {
    HashFixed<uint32_t, float>(array, hashes);
  } else if (width == 8) {
    HashFixed<uint64_t>(array, hashes);
  } else if (width == 4) {
    HashFixed<uint32_t>(array, hashes);
  } else if (width > 0) {
    const char* bytes = array.data()->GetValues<char>(1, array.offset() * width);
    for (size_t row = 0; row < hashes.size(); ++row)
      hashes[row] = HashBytes({bytes + row * width, static_cast<size_t>(width)});
  } else {
    const TextColumn text = FormatBytes(array);
    for (size_t row = 0; row < hashes.size(); ++row) {
      if (!IsNull(text.cells[row])) hashes[row] = HashText(form, text.cells[row]);
    }
  }
}

bool IsPadded(const Column& column) {
  const std::string& type = column.native_type;
  return type.starts_with("char(") || type.starts_with("character(") || type.starts_with("bpchar");
}

}  // namespace

ComparedColumn::ComparedColumn(const Column& source, const Column& target)
    : column{.name = target.name, .type = target.type, .meaning = target.meaning} {
  const auto either = [&](Meaning meaning) { return source.meaning == meaning || target.meaning == meaning; };
  const bool is_text = target.type->id() == arrow::Type::STRING;
  const auto is_state = [&](std::string_view function) {
    const std::string start = Formatted("AggregateFunction({},", function);
    return source.native_type.starts_with(start) || target.native_type.starts_with(start);
  };
  if (is_state("groupBitmap")) {
    form = Form::kBitmap;
  } else if (is_state("uniq") && source.type->Equals(*target.type)) {
    form = Form::kUniqState;
  } else if (arrow::is_nested(target.type->id()) ||
             (is_text && (either(Meaning::kJson) || arrow::is_nested(source.type->id())))) {
    form = Form::kJson;
  } else if (is_text && (either(Meaning::kNumber) || arrow::is_decimal(source.type->id()))) {
    form = Form::kNumber;
  } else if (is_text && either(Meaning::kUuid)) {
    form = Form::kCaseless;
  } else if (is_text && (IsPadded(source) || IsPadded(target))) {
    form = Form::kPadded;
  }
}

std::vector<uint64_t> RowHasher::HashColumn(const arrow::RecordBatch& rows, size_t column) const {
  const ComparedColumn& compared = columns[column];
  ArrayPtr values = rows.column(static_cast<int>(places[column]));
  RowErrors unfit;
  if (compared.form == Form::kBitmap && arrow::is_integer(values->type_id()))
    values = CastColumn(values, {.type = arrow::utf8()}, {unfit, 0});
  if (compared.form != Form::kBitmap && !values->type()->Equals(*compared.column.type))
    values = CastColumn(values, compared.column, {unfit, 0});
  std::vector<uint64_t> hashes(rows.num_rows());
  HashValues(*values, compared.form, hashes);
  for (int64_t row = 0; values->null_count() > 0 && row < values->length(); ++row) {
    if (values->IsNull(row)) hashes[row] = kNullHash;
  }
  for (const RowError& error : unfit) hashes[error.row] = Chain(kUnfitHash, HashBytes(error.value));
  return hashes;
}

RowHashes RowHasher::Hash(const arrow::RecordBatch& rows) const {
  RowHashes hashes{std::vector<uint64_t>(rows.num_rows()), std::vector<uint64_t>(rows.num_rows())};
  for (size_t column = 0; column < columns.size(); ++column) {
    const std::vector<uint64_t> values = HashColumn(rows, column);
    std::ranges::transform(hashes.rows, values, hashes.rows.begin(), Chain);
    if (std::ranges::contains(key, column)) std::ranges::transform(hashes.keys, values, hashes.keys.begin(), Chain);
  }
  if (key.empty()) hashes.keys = hashes.rows;
  return hashes;
}

}  // namespace culvert::verify
