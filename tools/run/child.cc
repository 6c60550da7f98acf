#include "tools/run/child.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <string>
#include <tuple>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"

namespace headroom {
namespace {

sigset_t AllSignals() {
  sigset_t all;
  sigfillset(&all);
  return all;
}

// Returns -1, with errno set, if the program could not be started.
pid_t Start(const std::vector<char*>& argv) {
  // The child reports a failed exec through this; a successful one closes it.
  std::array<int, 2> errors = {};
  if (pipe2(errors.data(), O_CLOEXEC) != 0) return -1;
  const sigset_t all = AllSignals();
  sigset_t inherited_mask;
  sigprocmask(SIG_BLOCK, &all, &inherited_mask);
  // With SIGCHLD ignored, the kernel would discard the exit code.
  const auto inherited_handler = std::signal(SIGCHLD, SIG_DFL);
  const pid_t parent = getpid();
  const pid_t child = fork();
  int error = child < 0 ? errno : 0;
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    std::signal(SIGCHLD, inherited_handler);
    sigprocmask(SIG_SETMASK, &inherited_mask, nullptr);
    if (getppid() == parent) execvp(argv[0], argv.data());
    error = errno;
    std::ignore = write(errors[1], &error, sizeof error);
    _exit(127);
  }
  close(errors[1]);
  std::ignore = read(errors[0], &error, sizeof error);
  close(errors[0]);
  errno = error;
  return error == 0 ? child : -1;
}

// A terminal signals its whole foreground group, so the program has that signal
// already. Only a hang-up goes to the session's leader alone.
bool ReachedChildToo(const siginfo_t& signal) {
  return signal.si_code == SI_KERNEL &&
         (signal.si_signo != SIGHUP || getsid(0) != getpid());
}

int Supervise(pid_t child) {
  const sigset_t all = AllSignals();
  bool asked_to_stop = false;
  bool has_stopped = false;
  for (;;) {
    siginfo_t signal;
    const int number = sigwaitinfo(&all, &signal);
    if (number > 0 && number != SIGCHLD && !ReachedChildToo(signal)) {
      kill(child, number);
    }
    asked_to_stop |=
        number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
    int status = 0;
    if (waitpid(child, &status, WNOHANG | WUNTRACED | WCONTINUED) == child) {
      if (WIFEXITED(status) || WIFSIGNALED(status)) return status;
      has_stopped = WIFSTOPPED(status);
    }
    // The shell waits for this process, and takes the terminal back when it
    // stops. The two pieces of news come in either order.
    if (asked_to_stop && has_stopped) {
      asked_to_stop = has_stopped = false;
      raise(SIGSTOP);
    }
  }
}

}  // namespace

absl::StatusOr<int> RunChild(std::vector<std::string> words) {
  std::vector<char*> argv;
  argv.reserve(words.size() + 1);
  for (std::string& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);
  const pid_t child = Start(argv);
  if (child < 0) {
    return absl::InvalidArgumentError(
        absl::StrCat("cannot run ", words[0], ": ", std::strerror(errno)));
  }
  return Supervise(child);
}

int EndLikeChild(int wait_status) {
  if (WIFEXITED(wait_status)) return WEXITSTATUS(wait_status);
  const int number = WTERMSIG(wait_status);
  prctl(PR_SET_DUMPABLE, 0);  // A core of ours could overwrite the program's.
  std::signal(number, SIG_DFL);
  sigset_t others = AllSignals();
  sigdelset(&others, number);
  sigprocmask(SIG_SETMASK, &others, nullptr);
  raise(number);
  return 128 + number;  // A container's first process cannot kill itself.
}

}  // namespace headroom
