#pragma once

#include "api/sink.h"
#include "connectors/hive/destination.h"

namespace culvert::hive {

/// The Destination of each target of a plan, made when it is first asked for. For one thread.
class Destinations {
 public:
  /// `settings` and `plan` outlive it.
  Destinations(const SinkSettings& settings, const RunContext& context, const SinkPlan& plan);

  /// Targets with one name share one.
  Destination& At(size_t target);
  Session& session() { return session_; }

 private:
  const SinkSettings& settings_;
  RunContext context_;
  const SinkPlan& plan_;
  Session session_;
  std::map<std::string, Destination> by_name_;
};

/// Its committables are a StagedFile with a `target`. `settings` and `plan` outlive it.
std::unique_ptr<Writer> MakeWriter(const SinkSettings& settings, const RunContext& context, const SinkPlan& plan,
                                   RejectSink& rejects);

}  // namespace culvert::hive
