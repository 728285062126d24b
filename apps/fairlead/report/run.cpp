#include "report/run.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>

#include "base/error.h"
#include "report/figures.h"

namespace fairlead::report {

Times::Times(const Run& run)
    : total(run.per_rank(sum_of(run.ranks, &Run::Rank::seconds))),
      in_mpi(run.per_rank(sum_of(run.ranks, &Run::Rank::mpi_seconds))),
      waiting(run.per_rank(sum_of(run.ranks, &Run::Rank::waiting_seconds))),
      in_host(run.disabled ? in_mpi : run.per_rank(sum_of(run.host_calls, &Run::Call::seconds))) {
  for (const Run::Rank& rank : run.ranks) longest = std::max(longest, rank.seconds);
}

Run read_run(const std::string& path) {
  constexpr std::size_t kMostBytes = std::size_t{1} << 30;
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "rb"), std::fclose);
  std::string text;
  std::array<char, 1 << 16> piece{};
  while (file != nullptr && std::feof(file.get()) == 0 && std::ferror(file.get()) == 0) {
    text.append(piece.data(), std::fread(piece.data(), 1, piece.size(), file.get()));
    if (text.size() > kMostBytes) throw Error(printable(path), " is not a report: it is larger than 1 GiB");
    // The start of a program's large output, given by mistake, is enough to refuse it.
    if (const std::size_t start = text.find_first_not_of(" \t\r\n"); start < text.size() && text[start] != '{') break;
  }
  if (file == nullptr || std::ferror(file.get()) != 0) {
    const int cause = errno;
    throw Error("cannot read ", printable(path), ": ", std::strerror(cause));
  }
  return parse_run(text, path);
}

}  // namespace fairlead::report
