#include "operations/summary.h"

#include "base/counted.h"
#include "base/log.h"

namespace culvert {

using Outcome = RunOutcome;

const char* StatusName(Outcome outcome) {
  if (outcome == Outcome::kSucceeded) return "succeeded";
  return outcome == Outcome::kStopped || outcome == Outcome::kCutShort ? "stopped" : "failed";
}

Json ToJson(const TableReport& table, const RunReport& run) {
  const std::optional<Error>& error = table.outcome ? table.error : run.error;
  Json json{{"source", table.source},
            {"sink", table.sink},
            {"status", StatusName(table.outcome.value_or(run.outcome))},
            {"error", error ? Json(error->Describe()) : Json()},
            {"guarantee", table.guarantee},
            {"read", table.read},
            {"written", table.written},
            {"filtered", table.filtered},
            {"rejected", table.rejected}};
  if (table.late > 0) json["late"] = table.late;
  if (run.lag_ms >= 0) json["lag_seconds"] = static_cast<double>(run.lag_ms) / 1000;
  return json;
}

void LogSummary(const RunReport& report, double seconds) {
  if (report.is_repeat) return;
  int64_t written = 0;
  int64_t rejected = 0;
  for (const auto& table : report.tables) {
    written += table.written;
    rejected += table.rejected;
    if ((report.error || table.sink.empty()) && table.read == 0) continue;
    if (table.late > 0) {
      LogWarning("{} -> {}: {} late rows were left out of their windows; allowed_lateness waits for such rows",
                 table.source, table.sink, WithThousands(table.late));
    }
    const std::string filtered = table.filtered > 0 ? WithThousands(table.filtered) + " filtered, " : "";
    LogInfo("{} -> {}: {} read, {} written, {}{} rejected ({})", table.source, table.sink, WithThousands(table.read),
            WithThousands(table.written), filtered, WithThousands(table.rejected), table.guarantee);
  }
  if (rejected > 0 && !report.rejects_place.empty()) LogWarning("the rejected rows are in {}", report.rejects_place);
  if (report.error) Log(LogLevel::kError, report.error->Describe());
  if (report.outcome == Outcome::kSucceeded) {
    LogInfo("done: {} in {:.2f} s, {} rows/s", CountedRows(written), seconds,
            WithThousands(static_cast<int64_t>(static_cast<double>(written) / seconds)));
  }
}

void LogComparison(const verify::TableResult& table) {
  const std::string pair = Formatted("{} -> {}", table.source, table.sink);
  if (table.differences() > 0) {
    const int64_t hidden = table.differences() - std::ssize(table.examples);
    LogWarning("{}: {} missing, {} extra, {} changed; the source has {} and the target {}{}", pair,
               WithThousands(table.missing), WithThousands(table.extra), WithThousands(table.changed),
               CountedRows(table.source_rows), WithThousands(table.target_rows),
               hidden > 0 ? Formatted("; {} are not shown", WithThousands(hidden)) : "");
  }
  if (table.unsettled > 0)
    LogWarning("{}: {} keys kept changing at the source, and could not be compared", pair,
               WithThousands(table.unsettled));
  if (table.repaired > 0) LogInfo("{}: {} repaired", pair, CountedRows(table.repaired));
  if (!table.error.empty()) Log(LogLevel::kError, Formatted("{}: {}", pair, table.error));
  if (table.is_right()) LogInfo("{}: equal, {}", pair, CountedRows(table.source_rows));
}

bool VerifyAfterRun(Plan& plan, const RunOptions& options, RunReport& report) {
  constexpr size_t kMostLogged = 10;
  if (report.outcome != RunReport::Outcome::kSucceeded) return true;
  bool is_right = true;
  try {
    for (const auto& table : verify::Verify(plan, {.most_examples = kMostLogged,
                                                   .allows_kept_rows = true,
                                                   .scratch_folder = std::filesystem::temp_directory_path(),
                                                   .stop = options.stop})) {
      for (const auto& example : table.examples) LogWarning("{}", example);
      LogComparison(table);
      is_right &= table.is_right();
    }
    if (is_right) return true;
    report.error = Error(Code::kFailed, "the job has run, and a target differs from its source",
                         "`culvert verify` lists the keys");
  } catch (...) {
    report.error = CurrentError().Within("the job has run, and cannot be verified");
  }
  report.outcome = RunReport::Outcome::kFailed;
  Log(LogLevel::kError, report.error->Describe());
  return is_right;
}

}  // namespace culvert
