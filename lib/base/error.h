#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

#include "base/text.h"

namespace fairlead {

/// A failure whose text is meant for the user: the cause and, if there is one, the cure.
class Error : public std::runtime_error {
 public:
  template <typename... Parts>
  explicit Error(std::string_view first, const Parts&... rest) : std::runtime_error(concat(first, rest...)) {}
};

/// From now on, messages name this rank and its machine.
void set_speaker(int rank);

/// Writes "fairlead: TEXT" to standard error, in one piece.
void warn(std::string_view text);

/// `warn`, when the job is about to be aborted. MPICH's launcher drops what it has not read by then, so this gives it
/// up to a second.
void warn_before_abort(std::string_view text);

/// `end_job` must not return. Without one, `fatal` aborts the process.
void set_job_ender(void (*end_job)());

/// For what no caller can mend: says why, and ends the job.
[[noreturn]] void fatal(std::string_view text);

}  // namespace fairlead
