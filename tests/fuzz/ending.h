#pragma once

#include <functional>

// `ending.cpp` takes the place of base/error.cpp, so that a fuzzer outlives the job that it ends.
namespace fairlead::fuzz {

/// False if `work` ended the job with a message that blames its input. Any other such message is a finding.
/// The frames that it leaves are not unwound, so their memory leaks.
bool survives(const std::function<void()>& work);

}  // namespace fairlead::fuzz
