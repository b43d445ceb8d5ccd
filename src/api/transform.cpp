#include "api/transform.h"

namespace culvert {
namespace {

Error WrongPace() {
  return {Code::kFailed, "a transform was driven at a pace that it does not have", "this is a bug; please report it"};
}

}  // namespace

Transformed Transformer::Apply(const TransformCall& /*call*/) { throw WrongPace(); }
Json Transformer::Snapshot() const { throw WrongPace(); }
void Transformer::Restore(const Json& /*state*/) { throw WrongPace(); }
Transformed Transformer::Flush() { throw WrongPace(); }
void Transformer::Run(const std::function<void(std::shared_ptr<arrow::RecordBatch>)>& /*emit*/) { throw WrongPace(); }

}  // namespace culvert
