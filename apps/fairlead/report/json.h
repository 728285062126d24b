#pragma once

#include <string>

#include "report/comparison.h"

// The JSON of `fairlead report --json`, which docs/report.md describes.
namespace fairlead::report {

std::string json_of(const Run& run, const Page& page);
std::string json_of(const Comparison& comparison, const Page& page);

}  // namespace fairlead::report
