// Both sides are read and hashed into ranges of their keys' hashes, which holds whatever the servers' collations. Only
// the rows of ranges whose sums differ are then read again, to disk, and compared one by one.

#include "verify/verify.h"

#include <algorithm>
#include <unordered_map>

#include "api/acknowledging_source.h"
#include "base/fail_point.h"
#include "base/formatted.h"
#include "base/log.h"
#include "engine/bind.h"
#include "io/owned_folder.h"
#include "verify/differ.h"
#include "verify/repair.h"
#include "verify/scan.h"

namespace culvert::verify {
namespace {

constexpr size_t kRanges = 1024;
constexpr int kMostLooks = 4;
constexpr Milliseconds kStreamLag{5000};
/// Of a row that is being compared, or a key that waits for another look.
constexpr int64_t kBytesPerRow = 256;

/// Of the source's rows less the target's.
struct Balance {
  int64_t rows = 0;
  uint64_t hashes = 0;

  bool is_even() const { return rows == 0 && hashes == 0; }
};

class Verifier {
 public:
  Verifier(const Plan& plan, const Request& request, const RunContext& context, Milliseconds lag)
      : plan_(plan),
        request_(request),
        context_(context),
        lag_(lag),
        binding_(BindProducers(plan, context, {}, request.scratch_folder)),
        pairs_(MakePairs(plan, binding_, context, request)),
        balances_(pairs_.size()),
        doubts_(pairs_.size()),
        mends_(request.scratch_folder) {}

  std::vector<TableResult> Run() {
    Weigh();
    Look(/*is_first=*/true);
    for (int looks = 1; looks < kMostLooks && doubt_count_ > 0; ++looks) {
      LogInfo("{} keys differ; looking at them again in {} s", WithThousands(doubt_count_),
              static_cast<double>(lag_.count()) / 1000);
      FailPoint("verify.waiting");
      SleepUntil(Clock::now() + lag_, context_.cancel);
      Look(/*is_first=*/false);
    }
    std::vector<TableResult> results;
    for (size_t index = 0; index < pairs_.size(); ++index) {
      pairs_[index].result.unsettled = std::ssize(doubts_[index]);
      if (request_.repairs) Mend(index);
      results.push_back(std::move(pairs_[index].result));
    }
    return results;
  }

 private:
  /// By key, the signature of its rows at the source when they last differed from the target's.
  using Doubts = std::unordered_map<uint64_t, uint64_t>;

  void Scan(const std::function<bool(size_t pair)>& wants, const Visit& visit) {
    std::vector<bool> is_wanted(pairs_.size());
    for (size_t index = 0; index < pairs_.size(); ++index)
      is_wanted[index] = pairs_[index].result.error.empty() && wants(index);
    ScanPairs(plan_, binding_, context_, request_.scratch_folder, pairs_, is_wanted, visit);
  }

  void Weigh() {
    std::mutex mutex;
    Scan([](size_t /*pair*/) { return true; },
         [&](size_t index, const Batch& batch) {
           Pair& pair = pairs_[index];
           const RowHashes hashes = pair.sides[batch.table].hasher.Hash(*batch.rows);
           const int64_t sign = batch.table == pair.target_side() ? -1 : 1;
           const std::scoped_lock lock(mutex);
           (sign > 0 ? pair.result.source_rows : pair.result.target_rows) += batch.size();
           balances_[index].resize(kRanges);
           for (size_t row = 0; row < hashes.rows.size(); ++row) {
             Balance& balance = balances_[index][hashes.keys[row] % kRanges];
             balance.rows += sign;
             balance.hashes += hashes.rows[row] * static_cast<uint64_t>(sign);
           }
         });
  }

  void Look(bool is_first) {
    const std::vector<Doubts> earlier = std::exchange(doubts_, std::vector<Doubts>(pairs_.size()));
    doubt_count_ = 0;
    Pile suspects(request_.scratch_folder);
    const auto is_suspect = [&](size_t index) {
      return is_first ? !std::ranges::all_of(balances_[index], &Balance::is_even) : !earlier[index].empty();
    };
    Scan(is_suspect, [&](size_t index, const Batch& batch) {
      const RowHashes hashes = pairs_[index].sides[batch.table].hasher.Hash(*batch.rows);
      std::vector<int64_t> rows;
      for (int64_t row = 0; row < batch.size(); ++row) {
        const uint64_t key = hashes.keys[row];
        if (is_first ? !balances_[index][key % kRanges].is_even() : earlier[index].contains(key)) rows.push_back(row);
      }
      suspects.Add(index, std::ssize(rows) == batch.size() ? batch : batch.Take(rows));
    });
    for (size_t index = 0; index < pairs_.size(); ++index) {
      if (!pairs_[index].result.error.empty()) continue;
      const auto counts = [&](uint64_t key, uint64_t at_source) {
        return Counts(earlier[index], index, key, at_source);
      };
      const Differ::Mend mend = [&](const Batch& rows) { mends_.Add(index, rows); };
      Differ{pairs_[index], request_, most_rows(), counts, request_.repairs ? mend : nullptr}.Run(suspects, index);
    }
  }

  /// With a lag, a difference counts once the source's rows have stood still from one look to the next.
  bool Counts(const Doubts& earlier, size_t index, uint64_t key, uint64_t at_source) {
    const auto before = earlier.find(key);
    if (lag_.count() == 0 || (before != earlier.end() && before->second == at_source)) return true;
    if (doubt_count_ >= most_rows()) {
      if (!std::exchange(has_too_many_doubts_, true))
        LogWarning("more than {} keys differ, and the rest get no second look; --memory raises that",
                   WithThousands(doubt_count_));
      return true;
    }
    ++doubt_count_;
    doubts_[index][key] = at_source;
    return false;
  }

  void Mend(size_t index) {
    Pair& pair = pairs_[index];
    if (!pair.result.error.empty() || pair.result.differences() == 0) return;
    try {
      pair.result.repaired = Repair(*plan_.sinks[pair.sink].sink, context_, pair, mends_, index);
    } catch (const Error& error) {
      if (error.retryable()) throw;
      pair.result.error =
          "cannot repair: " + Error(error.code(), error.what(), error.blames_rows() ? "" : error.hint()).Describe();
    }
  }

  int64_t most_rows() const { return plan_.settings.memory_bytes / kBytesPerRow; }

  const Plan& plan_;
  const Request& request_;
  RunContext context_;
  Milliseconds lag_;
  Binding binding_;
  std::vector<Pair> pairs_;
  std::vector<std::vector<Balance>> balances_;
  std::vector<Doubts> doubts_;
  int64_t doubt_count_ = 0;
  bool has_too_many_doubts_ = false;
  Pile mends_;
};

/// Returns whether any source was endless.
bool BoundSources(Plan& plan, const RunContext& context) {
  bool has_stream = false;
  for (SourceNode& node : plan.sources) {
    const auto* stream = dynamic_cast<const VerifiableStream*>(node.source.get());
    const bool is_endless = node.source->span() == Span::kEndless;
    const auto* queue = dynamic_cast<const AcknowledgingSource*>(node.source.get());
    if (!node.source->can_read_again() || (is_endless && stream == nullptr) || (queue != nullptr && queue->moves_on()))
      throw Error(Code::kJob,
                  Formatted("the rows of {} cannot be read again, so they cannot be verified", node.plugin));
    if (is_endless) node.source = stream->CurrentRows(context);
    has_stream |= is_endless;
  }
  plan.settings.streaming = false;
  return has_stream;
}

}  // namespace

std::vector<TableResult> Verify(Plan& plan, const Request& given) {
  const bool has_stream = BoundSources(plan, MakeContext(plan, given.stop));
  RunContext context = MakeContext(plan, given.stop);
  context.run_id = RandomId();
  context.checkpoints = false;
  context.max_split_rows = 0;
  context.memory_bytes /= 2;  // for each side
  const OwnedFolder scratch(CreatePrivateFolder(given.scratch_folder));
  Request request = given;
  request.scratch_folder = scratch.path();
  return Verifier(plan, request, context, request.lag.value_or(has_stream ? kStreamLag : Milliseconds(0))).Run();
}

}  // namespace culvert::verify
