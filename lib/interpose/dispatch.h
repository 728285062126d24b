#pragma once

#include <array>
#include <atomic>
#include <boost/preprocessor/repetition/enum_trailing.hpp>
#include <cstddef>
#include <cstdint>

// Each exported function is a jump through a table. This header knows nothing of MPI's types: arguments are whole
// machine words, so a call can be passed on to any MPI with no handle cut short.

namespace fairlead::interpose {

enum class Function : std::uint16_t {
#define EXPORTED(name, arguments) name,
#include "host/functions.def"
};

inline constexpr std::array kFunctionNames = {
#define EXPORTED(name, arguments) "MPI_" #name,
#include "host/functions.def"
};
inline constexpr std::size_t kFunctionCount = kFunctionNames.size();

constexpr const char* name_of(Function function) { return kFunctionNames[static_cast<std::size_t>(function)]; }

using Word = std::uintptr_t;
#define FAIRLEAD_WORD(z, index, data) Word
#define FAIRLEAD_AND_WORDS(count) BOOST_PP_ENUM_TRAILING(count, FAIRLEAD_WORD, ~)

using Target = void (*)();
using Table = std::array<Target, kFunctionCount>;

/// Where calls go from now on.
void switch_to(const Table& table);

Target target_of(Function function);

/// For a function that the host lacks: it ends the job with a message.
Target refusal_of(Function function);

/// Runs in the process's first MPI call, and ends with `switch_to`.
void choose_first_table();

/// The code that made the latest MAKES_COMM call on this thread.
const void* maker_address();

}  // namespace fairlead::interpose
