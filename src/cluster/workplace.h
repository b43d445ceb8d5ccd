#pragma once

#include "cluster/orders.h"
#include "cluster/shared_folder.h"
#include "engine/monitor.h"
#include "engine/read_task.h"
#include "engine/transform_task.h"
#include "io/owned_folder.h"

namespace culvert::cluster {

class Workplace;

/// A task's own setup, and the reader that it may leave open for the task of its number in the next round.
struct Desk {
  Desk(Workplace& workplace, const Order& order, bool is_repeat);

  Path changing_letters;  ///< The file that DeadLetters::Replace changes.
  DeadLetters dead_letters;
  TaskSetup setup;
  std::unique_ptr<ReadTask> reader;
  Split open_split;
  std::unique_ptr<TransformTask> idle_transforms;  ///< Keeps their lookups loaded.
};

/// What a worker has made of a briefing. All its tasks with that briefing share it.
class Workplace {
 public:
  Workplace(std::string bytes, Monitor& monitor);

  const std::string& bytes() const { return bytes_; }
  const Plan& plan() const { return plan_; }
  void Cancel() const { cancel_.request_stop(); }

  /// The desk that was left under that number, if any.
  std::unique_ptr<Desk> TakeDesk(size_t number);
  void LeaveDesk(size_t number, std::unique_ptr<Desk> desk);

  /// Move a file of the job's state from and to the other machines.
  void Send(const Path& file) const { folder_.Send(copy_, file); }
  /// Sends a file that this machine is done with.
  void HandOver(const Path& file) const;
  void Fetch(const Path& file) const;
  /// Removes this machine's copy.
  void Forget(const Path& file) const;
  void FetchKept(const std::vector<KeptPart>& parts) const;
  void FetchLookups() const;
  Path RejectsFolder() const { return copy_ / briefing_.rejects; }
  /// On this machine.
  Path NewScratchFolder() const { return scratch_.path() / RandomId(); }

 private:
  friend Desk;

  std::string bytes_;
  Briefing briefing_;
  Plan plan_;
  Stages stages_;
  Monitor& monitor_;
  SharedFolder folder_;
  OwnedFolder scratch_{CreatePrivateFolder()};
  Path copy_;
  KeptRows kept_;
  std::stop_source cancel_;
  std::mutex mutex_;
  std::map<size_t, std::unique_ptr<Desk>> desks_;
};

}  // namespace culvert::cluster
