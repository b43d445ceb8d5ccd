#include "transforms/sql/zeta/natives.h"

#include <algorithm>
#include <ranges>

#include "base/error.h"
#include "base/formatted.h"
#include "transforms/sql/bitmaps.h"
#include "transforms/sql/scalar_function.h"

namespace culvert::zeta {
namespace {

using duck::Api;
using duck::Handle;

duck::Owned TypeOfLetter(char letter) {
  using enum duck::TypeId;
  letter |= 0x20;
  const std::map<char, char> lists{{'a', 's'}, {'z', 'y'}, {'n', 'u'}};
  if (lists.contains(letter)) return duck::OwnedType(Api().create_list_type(TypeOfLetter(lists.at(letter)).get()));
  const std::map<char, duck::TypeId> types{{'s', kVarchar}, {'i', kBigint}, {'d', kDouble},
                                           {'b', kBoolean}, {'y', kBlob},   {'u', kUbigint}};
  return duck::OwnedType(Api().create_type(types.at(letter)));
}

void RunChunk(const Native& native, Handle chunk, Handle result) {
  const duck::Functions& api = Api();
  std::vector<Call::Vector> arguments;
  std::vector<size_t> checked;
  for (size_t i = 0; i < native.parameters.size(); ++i) {
    Handle vector = api.chunk_vector(chunk, i);
    arguments.push_back({api.vector_data(vector), api.vector_validity(vector), vector});
    if (native.parameters[i] >= 'a' && arguments.back().validity != nullptr) checked.push_back(i);
  }
  void* values = api.vector_data(result);
  for (size_t row = 0, rows = api.chunk_size(chunk); row < rows; ++row) {
    Call call(arguments, result, values, row);
    if (std::ranges::none_of(checked, [&](size_t i) { return call.IsNull(i); })) native.body(call);
    if (call.has_result()) continue;
    api.make_validity_writable(result);
    api.vector_validity(result)[row / 64] &= ~(uint64_t{1} << row % 64);
  }
}

}  // namespace

void Call::GiveText(std::string_view text) {
  Api().assign_text(result_, row_, text.empty() ? "" : text.data(), text.size());
  has_result_ = true;
}

size_t Call::GiveList(size_t size) {
  const duck::Functions& api = Api();
  const size_t first = api.list_size(result_);
  if (api.reserve_list(result_, first + size) != 0) throw Error(Code::kData, "a list is too long");
  api.set_list_size(result_, first + size);
  Give(duck::ListEntry{first, size});
  return first;
}

void Call::GiveTexts(std::span<const std::string_view> texts) {
  const duck::Functions& api = Api();
  const size_t first = GiveList(texts.size());
  for (size_t i = 0; i < texts.size(); ++i)
    api.assign_text(api.list_items(result_), first + i, texts[i].empty() ? "" : texts[i].data(), texts[i].size());
}

void Call::GiveNumbers(std::span<const uint64_t> numbers) {
  const size_t first = GiveList(numbers.size());
  std::ranges::copy(numbers, static_cast<uint64_t*>(Api().vector_data(Api().list_items(result_))) + first);
}

void RegisterNatives(Handle connection) {
  static const std::vector<Native> natives(std::from_range, std::array{TextNatives(), PatternNatives(), NumberNatives(),
                                                                       TimeNatives(), duck::BitmapNatives()} |
                                                                std::views::join);
  for (const Native& native : natives) {
    const std::vector parameters(std::from_range, native.parameters | std::views::transform(TypeOfLetter));
    if (!duck::RegisterScalar<RunChunk>(connection, native, Formatted("zeta_{}", native.name), parameters,
                                        TypeOfLetter(native.result), /*is_volatile=*/parameters.empty()))
      throw Error(Code::kFailed, Formatted("DuckDB refuses the function {}", native.name));
  }
}

}  // namespace culvert::zeta
