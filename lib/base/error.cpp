#include "base/error.h"

#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>

#include "base/process.h"
#include "base/unread_output.h"
#include "base/warning_log.h"

namespace fairlead {
namespace {

int speaker = -1;
void (*job_ender)() = nullptr;

// Never freed, as a warning may come while the process exits.
std::array<std::atomic<const std::string*>, 32> warnings;
std::atomic<std::size_t> warning_count = 0;

}  // namespace

void set_speaker(int rank) { speaker = rank; }

void warn(std::string_view text) {
  const std::string who = speaker < 0 ? "" : concat("rank ", speaker, " on ", host_name(), ": ");
  std::fputs(concat("fairlead: ", who, text, "\n").c_str(), stderr);
  std::fflush(stderr);
  if (const std::size_t place = warning_count++; place < warnings.size()) warnings[place] = new std::string(text);
}

std::vector<std::string> warnings_given() {
  std::vector<std::string> texts;
  for (const std::string* text : warnings) {
    if (text != nullptr) texts.push_back(*text);
  }
  return texts;
}

void warn_before_abort(std::string_view text) {
  warn(text);
  wait_until_read(STDERR_FILENO, Seconds(1));
}

void set_job_ender(void (*end_job)()) { job_ender = end_job; }

void fatal(std::string_view text) {
  warn_before_abort(text);
  if (job_ender != nullptr) job_ender();
  std::abort();
}

}  // namespace fairlead
