#include <boost/preprocessor/repetition/enum_params.hpp>

#include "base/error.h"
#include "interpose/dispatch.h"

namespace fairlead::interpose {
namespace {

[[gnu::tls_model("initial-exec")]] thread_local const void* maker = nullptr;

extern std::array<std::atomic<Target>, kFunctionCount> targets;

template <Function kFunction, typename... Words>
[[gnu::always_inline]] inline Word jump(Words... words) {
  const Target target = targets[static_cast<std::size_t>(kFunction)].load(std::memory_order_acquire);
  return reinterpret_cast<Word (*)(Words...)>(target)(words...);
}

/// Nothing happens when the library is loaded, as it also lands in shells and launchers.
template <Function kFunction, typename... Words>
Word first_call(Words... words) {
  choose_first_table();
  return jump<kFunction>(words...);
}

std::array<std::atomic<Target>, kFunctionCount> targets = {
#define EXPORTED(name, arguments) reinterpret_cast<Target>(&first_call<Function::name FAIRLEAD_AND_WORDS(arguments)>),
#include "host/functions.def"
};

[[noreturn]] void refuse(Function function) {
  fatal(concat("the program called ", name_of(function), ", which its MPI library is too old to have"));
}

}  // namespace

void switch_to(const Table& table) {
  for (std::size_t index = 0; index < kFunctionCount; ++index) targets[index].store(table[index]);
}

Target target_of(Function function) { return targets[static_cast<std::size_t>(function)]; }

Target refusal_of(Function function) {
  static constexpr Table kRefusals = {
#define EXPORTED(name, arguments) [] { refuse(Function::name); },
#include "host/functions.def"
  };
  return kRefusals[static_cast<std::size_t>(function)];
}

// Where two of Fairlead's libraries are loaded, a call comes in by the first, and this name is bound to that one too.
extern "C" [[gnu::visibility("default"), gnu::weak]] const void* fairlead_maker_address() { return maker; }

const void* maker_address() { return fairlead_maker_address(); }

/// By this the one finds the other.
#ifdef FAIRLEAD_HOST_MPICH
extern "C" [[gnu::visibility("default")]] void fairlead_serves_mpich() {}
#else
extern "C" [[gnu::visibility("default")]] void fairlead_serves_openmpi() {}
#endif

// The host's Fortran bindings, and profilers, call the PMPI_ names.
#define EXPORT(prefix, name, arguments, prelude)                                                            \
  extern "C" [[gnu::visibility("default")]] Word P##prefix##name(BOOST_PP_ENUM_PARAMS(arguments, Word w)) { \
    prelude;                                                                                                \
    return jump<Function::name>(BOOST_PP_ENUM_PARAMS(arguments, w));                                        \
  }                                                                                                         \
  extern "C" [[gnu::visibility("default"), gnu::weak, gnu::alias("P" #prefix #name)]] Word prefix##name(    \
      BOOST_PP_ENUM_PARAMS(arguments, Word w));

#define EXPORTED(name, arguments) EXPORT(MPI_, name, arguments, )
#ifndef FAIRLEAD_HOST_MPICH
#define PERSISTENT_FORM(name, arguments, collective) EXPORT(MPI_, name, arguments, ) EXPORT(MPIX_, name, arguments, )
#endif
#define MAKES_COMM(name, arguments, parent, result) EXPORT(MPI_, name, arguments, maker = __builtin_return_address(0))
#include "host/functions.def"

}  // namespace fairlead::interpose
