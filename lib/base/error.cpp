#include "base/error.h"

#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>

namespace fairlead {
namespace {

int speaker = -1;
void (*job_ender)() = nullptr;

std::string host_name() {
  std::array<char, 256> name{};
  return gethostname(name.data(), name.size() - 1) == 0 ? name.data() : "an unnamed host";
}

}  // namespace

void set_speaker(int rank) { speaker = rank; }

void warn(std::string_view text) {
  const std::string who = speaker < 0 ? "" : concat("rank ", speaker, " on ", host_name(), ": ");
  std::fputs(concat("fairlead: ", who, text, "\n").c_str(), stderr);
  std::fflush(stderr);
}

void set_job_ender(void (*end_job)()) { job_ender = end_job; }

void fatal(std::string_view text) {
  warn(text);
  if (job_ender != nullptr) job_ender();
  std::abort();
}

}  // namespace fairlead
