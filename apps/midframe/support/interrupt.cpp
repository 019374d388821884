#include "support/interrupt.h"

#include <atomic>
#include <csignal>

#include "support/failure.h"

namespace midframe::tool {
namespace {

std::atomic<bool> interrupted = false;
static_assert(std::atomic<bool>::is_always_lock_free, "a signal handler writes it");

void note_interrupt(int /*signal*/) { interrupted = true; }

}  // namespace

void watch_for_interrupts() {
  for (const int signal_number : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction action = {};
    sigaction(signal_number, nullptr, &action);
    // A shell starts background jobs with Ctrl-C ignored, and nohup ignores a hang-up. Both mean it.
    if (action.sa_handler == SIG_IGN) continue;
    action.sa_handler = note_interrupt;
    action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
    sigaction(signal_number, &action, nullptr);
  }
  // A write past the file size limit then fails like one to a full disk, instead of ending the process.
  std::signal(SIGXFSZ, SIG_IGN);
}

bool was_interrupted() { return interrupted; }

void stop_if_interrupted() {
  if (interrupted) throw Interrupted();
}

}  // namespace midframe::tool
