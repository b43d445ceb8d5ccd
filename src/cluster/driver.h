#pragma once

#include <thread>

#include "cluster/cluster_host.h"
#include "cluster/mailbox.h"
#include "operations/watched_run.h"

namespace culvert::cluster {

/// Runs a job inside Flink's JobManager or Spark's driver, on a thread of its own: the same engine as in a local run,
/// whose tasks are requests to the host. Destroying it stops the job.
class Driver {
 public:
  /// For a job that was submitted. `restored` is what Flink has kept of it, if anything.
  Driver(const std::string& mailbox, Abilities abilities, std::string restored);
  /// For a job that is to leave no history.
  Driver(Ticket ticket, Abilities abilities);
  Driver(const Driver&) = delete;
  ~Driver();

  Rounds& rounds() { return rounds_; }

 private:
  void RunSubmitted(const Mailbox& mailbox);
  void RunAlone(Ticket& ticket);
  /// Calls `tend` at least once a second.
  Mailbox::Outcome RunJob(Ticket& ticket, const std::function<void()>& tend);
  /// Passes messages on, and looks for the wish to stop.
  void Correspond(const Mailbox& mailbox, bool is_awaited);
  void Reply(const Mailbox& mailbox, bool is_awaited, const Mailbox::Outcome& outcome);
  void End(const RunReport& report);

  Abilities abilities_;
  std::string restored_;
  Rounds rounds_;
  std::stop_source stop_;
  std::mutex mutex_;
  std::vector<LogRecord> messages_;
  std::jthread thread_;
};

}  // namespace culvert::cluster
