#include "api/sink.h"

namespace culvert {

Target Target::Like(const TableSchema& input, std::string name, Way way, Feed feed) {
  Target target{.name = std::move(name), .way = way, .feed = feed, .exactly_once = way != Way::kPlain, .schema = input};
  for (auto& column : target.schema.columns) {
    column.length = 0;
    column.fraction_digits.reset();
    column.nullable |= input.has_changes;
    target.sources.push_back(target.sources.size());
  }
  return target;
}

std::unique_ptr<PieceLoader> Sink::MakePieceLoader(const RunContext& /*context*/, const SinkPlan& /*plan*/) const {
  throw Error(Code::kFailed, "this sink planned a marked target but cannot apply pieces");
}

void StoreByHalving(const Batch& batch, const std::function<void(const Batch&)>& store, int64_t room,
                    std::vector<CheckedBatch>& refused) {
  if (batch.size() == 0 || std::ssize(refused) > room) return;
  try {
    store(batch);
    return;
  } catch (const Error& error) {
    if (!error.blames_rows()) throw;
    if (batch.size() == 1) {
      refused.push_back({batch, {{.reason = error.what(), .hint = error.hint()}}});
      return;
    }
  }
  const int64_t half = batch.size() / 2;
  StoreByHalving(batch.Slice(0, half), store, room, refused);
  StoreByHalving(batch.Slice(half, batch.size() - half), store, room, refused);
}

}  // namespace culvert
