#include "transforms/sql/zeta/natives.h"

#include <algorithm>
#include <format>
#include <ranges>

#include "base/error.h"

namespace culvert::zeta {
namespace {

using duck::Api;
using duck::Handle;

duck::Owned TypeOfLetter(char letter) {
  using enum duck::TypeId;
  if (letter == 'a') return duck::OwnedType(Api().create_list_type(TypeOfLetter('s').get()));
  const std::map<char, duck::TypeId> types{{'s', kVarchar}, {'i', kBigint}, {'d', kDouble}, {'b', kBoolean}};
  return duck::OwnedType(Api().create_type(types.at(static_cast<char>(letter | 0x20))));
}

void RunChunk(const Native& native, Handle chunk, Handle result) {
  const duck::Functions& api = Api();
  std::vector<Call::Vector> arguments;
  std::vector<size_t> checked;
  for (size_t i = 0; i < native.parameters.size(); ++i) {
    Handle vector = api.chunk_vector(chunk, i);
    arguments.push_back({api.vector_data(vector), api.vector_validity(vector)});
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

void Run(Handle info, Handle chunk, Handle result) {
  try {
    RunChunk(*static_cast<const Native*>(Api().scalar_extra(info)), chunk, result);
  } catch (...) {
    Api().set_scalar_error(info, CurrentError().what());
  }
}

}  // namespace

void Call::GiveText(std::string_view text) {
  Api().assign_text(result_, row_, text.empty() ? "" : text.data(), text.size());
  has_result_ = true;
}

void Call::GiveTexts(std::span<const std::string_view> texts) {
  const duck::Functions& api = Api();
  const size_t first = api.list_size(result_);
  if (api.reserve_list(result_, first + texts.size()) != 0) throw Error(Code::kData, "a list is too long");
  for (size_t i = 0; i < texts.size(); ++i)
    api.assign_text(api.list_items(result_), first + i, texts[i].empty() ? "" : texts[i].data(), texts[i].size());
  api.set_list_size(result_, first + texts.size());
  Give(duck::ListEntry{first, texts.size()});
}

void RegisterNatives(Handle connection) {
  static const std::vector<Native> natives(
      std::from_range, std::array{TextNatives(), PatternNatives(), NumberNatives(), TimeNatives()} | std::views::join);
  const duck::Functions& api = Api();
  for (const Native& native : natives) {
    const duck::Owned function(api.destroy_scalar, api.create_scalar());
    api.set_scalar_name(function.get(), std::format("zeta_{}", native.name).c_str());
    for (const char letter : native.parameters) api.add_scalar_parameter(function.get(), TypeOfLetter(letter).get());
    api.set_scalar_result(function.get(), TypeOfLetter(native.result).get());
    api.show_scalar_nulls(function.get());
    if (native.parameters.empty()) api.set_scalar_volatile(function.get());
    api.set_scalar_extra(function.get(), &native, nullptr);
    api.set_scalar_body(function.get(), Run);
    if (api.register_scalar(connection, function.get()) != 0)
      throw Error(Code::kFailed, std::format("DuckDB refuses the function {}", native.name));
  }
}

}  // namespace culvert::zeta
