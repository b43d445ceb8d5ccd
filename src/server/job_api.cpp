#include "operations/metrics.h"
#include "server/apis.h"
#include "server/masking.h"

namespace culvert::server {
namespace {

Json TimeJson(int64_t ms) { return ms == 0 ? Json() : Json(ms); }

Json JobJson(const Job& job, const std::optional<Run>& run, const Backend& backend) {
  return {{"id", std::to_string(job.id)},
          {"name", job.name},
          {"owner", job.owner},
          {"status", run ? run->status : status::kCreated},
          {"streaming", job.is_streaming},
          {"one_off", job.is_one_off},
          {"schedule", job.schedule},
          {"timezone", job.zone},
          {"paused", job.is_paused},
          {"due", TimeJson(job.due_ms)},
          {"created", job.created_ms},
          {"run", run ? backend.RunJson(*run) : Json()}};
}

Json JobJson(int64_t id, const Backend& backend) {
  const Job job = backend.JobCalled(std::to_string(id));
  return JobJson(job, backend.LatestRun(job), backend);
}

Json Submit(const Json& body, const Backend& backend) {
  Submission submission{.definition = DefinitionIn(body, backend),
                        .name = body.value("name", ""),
                        .schedule = body.value("schedule", ""),
                        .zone = body.value("timezone", ""),
                        .is_one_off = body.value("one_off", false),
                        .id = JobIdOf(body.value("id", Json())),
                        .restores = body.value("restore", false),
                        .replaces = body.value("replace", false)};
  if (body.contains("start")) submission.starts = body["start"].get<bool>();
  if (!submission.is_one_off && (submission.id != 0 || submission.restores))
    throw Refusal(400, "'id' and 'restore' go with 'one_off'");
  Json jobs = Json::array();
  for (const Job& job : backend.supervisor.Submit(submission)) jobs.push_back(JobJson(job.id, backend));
  return jobs;
}

Json DefinitionJson(const Job& job, const Backend& backend) {
  const Definition definition = backend.store.DefinitionOf(job.id);
  // This also makes its secrets known, which they are not if the server has restarted since its last run.
  const size_t pipelines = Check(definition, backend.workplace.registry).jobs.size();
  Json variables = Json::array();
  for (const auto& [name, value] : definition.variables) variables.push_back(name);
  return {{"file", definition.file.name},
          {"text", MaskJobText(definition.file.text)},
          {"variables", variables},
          {"pipelines", pipelines}};
}

Run RunCalled(const Call& call, const Backend& backend) {
  if (auto run = backend.store.FindRun(call.Integer("run", 0))) return *run;
  throw Refusal(404, Formatted("there is no run {}", call.Text("run")));
}

}  // namespace

int64_t JobIdOf(const Json& value) {
  if (value.is_null() || value == Json("")) return 0;
  const std::string text = value.is_string() ? value.get<std::string>() : value.dump();
  const int64_t id = ToInteger(text).value_or(0);
  if (id <= 0) throw Refusal(400, Formatted("the job id '{}' is not a positive 64-bit integer", Excerpt(text)));
  return id;
}

Definition DefinitionIn(const Json& body, const Backend& backend) {
  Definition definition{JobFile{body.value("file", "job.conf"), body.at("text")}, body.value("variables", Variables{})};
  if (!body.contains("job")) return definition;
  const Definition original = backend.store.DefinitionOf(backend.JobCalled(body["job"]).id);
  definition.file.text = UnmaskJobText(definition.file.text, original.file.text);
  definition.variables.insert(original.variables.begin(), original.variables.end());
  return definition;
}

Job Backend::JobCalled(const std::string& id_or_name) const {
  const std::optional<int64_t> id = ToInteger(id_or_name);
  if (auto job = id ? store.FindJob(*id) : store.FindLasting(id_or_name)) return *job;
  throw Refusal(404, Formatted("there is no job '{}'", Excerpt(id_or_name)));
}

std::optional<Run> Backend::LatestRun(const Job& job) const {
  const std::vector<Run> runs = store.RunsOf(job.id, 1);
  return runs.empty() ? std::nullopt : std::optional(runs[0]);
}

Json Backend::RunJson(const Run& run) const {
  const std::shared_ptr<LiveRun> live = supervisor.Live(run);
  Json counts = live != nullptr ? live->CountsJson() : run.counts;
  if (counts.empty() && run.ended_ms == 0) counts = store.FindRun(run.id).value_or(run).counts;  // it has just ended
  return {{"id", run.id},
          {"job", std::to_string(run.job)},
          {"status", run.status},
          {"mode", run.mode},
          {"scheduled", run.is_scheduled},
          {"created", run.created_ms},
          {"started", TimeJson(run.started_ms)},
          {"ended", TimeJson(run.ended_ms)},
          {"error", run.error},
          {"counts", counts.empty() ? Json() : counts}};
}

Json Backend::FiguresJson(const Run& run) const {
  const std::shared_ptr<LiveRun> live = supervisor.Live(run);
  return live != nullptr ? live->FiguresJson() : store.FiguresOf(run.id);
}

std::vector<Json> Backend::Logs(const Run& run, int64_t after_id) const {
  if (run.ended_ms == 0) supervisor.SaveLogs();
  return store.LogsOf(run.id, after_id);
}

void AddJobApi(Router& router, const Backend& backend) {
  const auto job_in = [&](const Call& call) { return backend.JobCalled(call.Text("job")); };
  const auto on_action = [&](const char* operation, std::function<void(int64_t, const Call&)> act) {
    router.On(operation, [&, job_in, act = std::move(act)](const Call& call) {
      const int64_t id = job_in(call).id;
      act(id, call);
      return JobJson(id, backend);
    });
  };
  on_action("getJob", [](int64_t /*job*/, const Call&) {});
  on_action("startJob", [&](int64_t job, const Call& call) {
    backend.supervisor.Start(job, call.Flag("fresh") ? Mode::kFresh : Mode::kStart);
  });
  on_action("resumeJob", [&](int64_t job, const Call&) { backend.supervisor.Start(job, Mode::kResume); });
  on_action("retireJob", [&](int64_t job, const Call&) { backend.supervisor.Start(job, Mode::kRetire); });
  on_action("cancelJob", [&](int64_t job, const Call&) { backend.supervisor.Stop(job, /*is_savepoint=*/false); });
  on_action("savepointJob", [&](int64_t job, const Call&) { backend.supervisor.Stop(job, /*is_savepoint=*/true); });
  on_action("pauseJob", [&](int64_t job, const Call&) { backend.supervisor.PauseSchedule(job, true); });
  on_action("unpauseJob", [&](int64_t job, const Call&) { backend.supervisor.PauseSchedule(job, false); });
  router.On("getServer", [&](const Call&) -> Json {
    const ProcessFigures process = ProcessFigures::Now();
    return {{"version", backend.version},
            {"jobs", backend.store.CountByStatus()},
            {"max_jobs", backend.supervisor.limits().running_jobs},
            {"resident_bytes", process.resident_bytes},
            {"threads", process.threads},
            {"open_files", process.open_files}};
  });
  router.On("listJobs", [&](const Call& call) {
    Json jobs = Json::array();
    for (const auto& [job, run] : backend.store.Overview(call.Integer("limit", 500)))
      jobs.push_back(JobJson(job, run, backend));
    return jobs;
  });
  router.On("addJobs", [&](const Call& call) { return Submit(call.body, backend); });
  router.On("deleteJob", [&, job_in](const Call& call) -> Json {
    const int64_t id = job_in(call).id;
    backend.supervisor.Remove(id, call.Flag("force"));
    return {{"id", std::to_string(id)}};
  });
  router.On("getDefinition", [&, job_in](const Call& call) { return DefinitionJson(job_in(call), backend); });
  router.On("listRuns", [&, job_in](const Call& call) {
    Json runs = Json::array();
    for (const Run& run : backend.store.RunsOf(job_in(call).id, call.Integer("limit", 100)))
      runs.push_back(backend.RunJson(run));
    return runs;
  });
  router.On("getRun", [&](const Call& call) {
    const Run run = RunCalled(call, backend);
    Json json = backend.RunJson(run);
    if (!call.Flag("brief")) json["figures"] = backend.FiguresJson(run);
    return json;
  });
  router.On("getRunLogs",
            [&](const Call& call) { return Json(backend.Logs(RunCalled(call, backend), call.Integer("after", 0))); });
}

}  // namespace culvert::server
