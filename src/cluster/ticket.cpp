#include "cluster/ticket.h"

#include "base/secrets.h"
#include "cluster/fitness.h"
#include "cluster/frame_source.h"
#include "job/secret_references.h"
#include "plugins/catalog.h"

namespace culvert {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Location, file, line, column)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ConfigNode, kind, text, children, key, where, from_variable, text_line)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PluginSpec, type, options)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(JobSpec, dialect, name, origin, where, env, sources, transforms, sinks, is_mole_file)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RunOptions, state_folder, resume, fresh, forget, must_resume, retire, resnapshot)

}  // namespace culvert

namespace culvert::cluster {
namespace {

void AddChangedTexts(const ConfigNode& before, const ConfigNode& after, Strings& texts) {
  if (before.text != after.text) texts.push_back(after.text);
  for (size_t i = 0; i < std::min(before.children.size(), after.children.size()); ++i)
    AddChangedTexts(before.children[i], after.children[i], texts);
}

void ThrowFirst(const Diagnostics& diagnostics) {
  if (!diagnostics.errors.empty()) throw Error(diagnostics.errors.front());
}

}  // namespace

ShippedJob ShippedJob::Of(JobSpec job, LogLevel log_level) {
  ShippedJob shipped;
  shipped.log_level = log_level;
  Diagnostics diagnostics;
  const auto fill = [&](ConfigNode& node) {
    const ConfigNode before = node;
    FillSecrets(node, /*may_fetch=*/true, diagnostics);
    AddChangedTexts(before, node, shipped.secrets);
  };
  fill(job.env);
  for (auto* plugins : {&job.sources, &job.transforms, &job.sinks}) {
    for (auto& plugin : *plugins) fill(plugin.options);
  }
  ThrowFirst(diagnostics);
  shipped.spec = std::move(job);
  return shipped;
}

Plan ShippedJob::MakePlan() const {
  for (const auto& secret : secrets) RegisterSecret(secret);
  Registry registry = AllPlugins();
  registry.sources.push_back(FramePlugin());
  Diagnostics diagnostics;
  Plan plan = culvert::MakePlan(spec, registry, diagnostics);
  ThrowFirst(diagnostics);
  if (!identity.empty()) std::tie(plan.identity, plan.fingerprint) = std::tie(identity, fingerprint);
  if (!machine.empty() && machine != ThisMachine()) RequireSharedPaths(spec, plan);
  return plan;
}

void to_json(Json& json, const ShippedJob& job) {
  json = Json::array({job.spec, job.secrets, job.log_level, job.machine, job.identity, job.fingerprint});
}

void from_json(const Json& json, ShippedJob& job) {
  json.at(0).get_to(job.spec);
  json.at(1).get_to(job.secrets);
  json.at(2).get_to(job.log_level);
  json.at(3).get_to(job.machine);
  json.at(4).get_to(job.identity);
  json.at(5).get_to(job.fingerprint);
}

void to_json(Json& json, const Ticket& ticket) {
  json =
      std::tie(ticket.job, ticket.options, ticket.alerts_file, ticket.lineage, ticket.fits_cluster, ticket.is_awaited);
}

void from_json(const Json& json, Ticket& ticket) {
  std::tie(ticket.job, ticket.options, ticket.alerts_file, ticket.lineage, ticket.fits_cluster, ticket.is_awaited) =
      json.get<std::tuple<ShippedJob, RunOptions, std::string, std::string, bool, bool>>();
}

Json ErrorToJson(const std::optional<Error>& error) {
  if (!error) return {};
  return {{"code", error->code()},
          {"message", Redact(error->what())},
          {"hint", Redact(error->hint())},
          {"where", error->where()}};
}

std::optional<Error> ErrorFromJson(const Json& json) {
  if (json.is_null()) return std::nullopt;
  return Error(json.at("code"), json.at("message"), json.at("hint"), json.at("where"));
}

Json ReportToJson(const RunReport& report) {
  Json tables = Json::array();
  for (const auto& table : report.tables) {
    tables.push_back({{"figures", table},
                      {"outcome", table.outcome ? Json(*table.outcome) : Json()},
                      {"error", ErrorToJson(table.error)}});
  }
  return {{"outcome", report.outcome},
          {"error", ErrorToJson(report.error)},
          {"tables", tables},
          {"rejects_place", report.rejects_place},
          {"lag_ms", report.lag_ms},
          {"state_kept", report.state_kept},
          {"is_repeat", report.is_repeat}};
}

RunReport ReportFromJson(const Json& json) {
  RunReport report{.outcome = json.at("outcome"), .error = ErrorFromJson(json.at("error"))};
  json.at("rejects_place").get_to(report.rejects_place);
  json.at("lag_ms").get_to(report.lag_ms);
  json.at("state_kept").get_to(report.state_kept);
  json.at("is_repeat").get_to(report.is_repeat);
  for (const Json& item : json.at("tables")) {
    TableReport& table = report.tables.emplace_back(item.at("figures").get<TableReport>());
    if (!item.at("outcome").is_null()) table.outcome = item.at("outcome").get<RunOutcome>();
    table.error = ErrorFromJson(item.at("error"));
  }
  return report;
}

std::string Pack(const Json& json) {
  std::string bytes;
  Json::to_msgpack(json, bytes);
  return bytes;
}

Json Unpack(std::string_view bytes) { return Json::from_msgpack(bytes); }

}  // namespace culvert::cluster
