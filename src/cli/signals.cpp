#include <unistd.h>

#include <csignal>
#include <thread>

#include "base/log.h"
#include "cli/commands.h"

namespace culvert::cli {

std::stop_token StopOnSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  const std::stop_source stop;
  std::thread([signals, stop] {
    int number = 0;
    sigwait(&signals, &number);
    LogInfo("stopping; a second signal ends culvert at once");
    stop.request_stop();
    sigwait(&signals, &number);
    _exit(kFailed);
  }).detach();
  return stop.get_token();
}

}  // namespace culvert::cli
