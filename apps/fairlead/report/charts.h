#pragma once

#include <string>

#include "report/run.h"

// SVG for the HTML page, whose style sheet gives the colours. It holds figures only, and no name from the job.
namespace fairlead::report {

/// A column for each rank, or group of ranks: its time in MPI, waiting, and outside MPI. The axis ends at
/// `most_seconds`.
std::string draw_ranks(const Run& run, double most_seconds);

/// The bytes from each rank, or group of ranks, to each other. The run has `cells`.
std::string draw_matrix(const Run& run);

}  // namespace fairlead::report
