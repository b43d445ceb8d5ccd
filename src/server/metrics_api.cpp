#include "operations/metrics.h"
#include "server/apis.h"

namespace culvert::server {

void AddMetricsApi(Router& router, const Backend& backend) {
  for (const char* operation : {"getMetrics", "getInstanceMetrics"}) {
    router.OnText(operation, [&](const Call&) {
      MetricsPage page;
      for (const auto& live : backend.supervisor.AllLive()) page.AddRun(live->watched());
      for (const auto& [job, run] : backend.store.Overview(std::numeric_limits<int>::max(), /*with_one_offs=*/false))
        page.AddStatus(LabelOf(job), run ? run->status : status::kCreated, job.succeeded_ms);
      std::map<std::string, int64_t> counts{{status::kPending, 0},
                                            {status::kRunning, 0},
                                            {status::kFinished, 0},
                                            {status::kFailed, 0},
                                            {status::kCanceled, 0}};
      for (const auto& [name, jobs] : backend.store.CountByStatus()) counts[name] = jobs;
      for (const auto& [name, jobs] : counts)
        page.Add("job_count", "Jobs, by the status of their latest runs.", {{"type", Lower(name)}}, jobs);
      for (const auto& [kind, runs] : backend.supervisor.FailuresByKind())
        page.Add("culvert_failed_runs_total", "Runs that failed, by their error's kind.", {{"kind", kind}}, runs);
      page.AddProcess();
      return page.AsReply();
    });
  }
}

}  // namespace culvert::server
