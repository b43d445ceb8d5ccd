#include "base/abandonable.h"

#include <cstdlib>
#include <list>
#include <mutex>
#include <thread>
#include <utility>

namespace culvert {
namespace {

struct Running {
  std::future<void> is_done;
  std::thread thread;
};

struct Threads {
  std::mutex mutex;
  std::list<Running> running;

  /// Joining also waits for what libraries clean up as a thread ends.
  void JoinThoseDone() {
    running.remove_if([](Running& one) {
      const bool is_done = one.is_done.wait_for(Milliseconds(0)) == std::future_status::ready;
      if (is_done) one.thread.join();
      return is_done;
    });
  }
};

/// Never destroyed, since a thread may outlast the exit.
Threads& AllThreads() {
  static Threads& threads = *new Threads;
  return threads;
}

}  // namespace

void StartAbandonable(std::move_only_function<void()> work) {
  static std::once_flag once;
  std::call_once(once, [] { std::atexit([] { AwaitAbandoned(Milliseconds(1000)); }); });
  std::packaged_task<void()> task([work = std::move(work)]() mutable { std::exchange(work, nullptr)(); });
  std::list<Running> started(1);
  started.front().is_done = task.get_future();
  Threads& threads = AllThreads();
  const std::scoped_lock lock(threads.mutex);
  threads.JoinThoseDone();
  started.front().thread = std::thread(std::move(task));
  threads.running.splice(threads.running.end(), started);
}

bool AwaitAbandoned(Milliseconds patience) {
  const Clock::time_point deadline = Clock::now() + patience;
  for (Threads& threads = AllThreads();; std::this_thread::sleep_for(Milliseconds(2))) {
    const std::scoped_lock lock(threads.mutex);
    threads.JoinThoseDone();
    if (threads.running.empty() || Clock::now() >= deadline) return threads.running.empty();
  }
}

}  // namespace culvert
