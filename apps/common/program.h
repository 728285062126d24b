// What the models share that is not physics: options, errors, and a fingerprint of results.
#pragma once

#include <mpi.h>

#include <bit>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <stdexcept>
#include <string>
#include <vector>

namespace model {

/// A failure that every rank meets at the same place, so the job can end in order.
using Failure = std::runtime_error;

inline bool is_first_rank() {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return rank == 0;
}

/// Options of the form `--name VALUE` or `--name=VALUE`. Each call reads one; `finish` comes after the last.
class Options {
 public:
  Options(int count, char** arguments) : words_(arguments + 1, arguments + count) {}

  double real(const std::string& name, double usual, double least, double most, const char* meaning) {
    return number(name, usual, least, most, meaning, false);
  }

  int whole(const std::string& name, int usual, int least, int most, const char* meaning) {
    return static_cast<int>(number(name, usual, least, most, meaning, true));
  }

  /// Whether the option names `other` rather than `usual`.
  bool picks(const std::string& name, const std::string& usual, const std::string& other, const char* meaning) {
    const std::string value = take(name, usual, meaning);
    if (value != usual && value != other) throw refusal(name, usual + " or " + other, value);
    return value == other;
  }

  /// False if all that was wanted is the help, which it prints.
  bool finish(const char* title) const {
    if (words_.empty()) return true;
    if (words_[0] != "--help" && words_[0] != "-h") throw Failure("there is no option '" + words_[0] + "'; see --help");
    if (is_first_rank()) std::printf("%s\nOptions, with their defaults:\n%s", title, help_.c_str());
    return false;
  }

 private:
  static std::string text_of(double value) {
    char text[32];
    std::snprintf(text, sizeof text, "%.10g", value);
    return text;
  }

  static Failure refusal(const std::string& name, const std::string& wanted, const std::string& value) {
    return Failure(name + " takes " + wanted + ", not '" + value + "'");
  }

  double number(const std::string& name, double usual, double least, double most, const char* meaning, bool whole) {
    const std::string text = take(name, text_of(usual), meaning);
    char* end = nullptr;
    const double value = std::strtod(text.c_str(), &end);
    const bool in_range = !text.empty() && *end == '\0' && value >= least && value <= most;
    if (in_range && (!whole || value == static_cast<int>(value))) return value;
    const std::string kind = whole ? "a whole number" : "a number";
    throw refusal(name, kind + " from " + text_of(least) + " to " + text_of(most), text);
  }

  /// The last value given, or else `value`.
  std::string take(const std::string& name, std::string value, const char* meaning) {
    std::string usage = "  " + name + " " + value;
    usage.resize(24, ' ');
    help_ += usage + meaning + "\n";
    for (auto word = words_.begin(); word != words_.end();) {
      if (word->starts_with(name + "=")) {
        value = word->substr(name.size() + 1);
        word = words_.erase(word);
      } else if (*word == name) {
        if (word + 1 == words_.end()) throw Failure(name + " needs a value; see --help");
        value = word[1];
        word = words_.erase(word, word + 2);
      } else {
        ++word;
      }
    }
    return value;
  }

  std::vector<std::string> words_;
  std::string help_;
};

/// Spreads each bit over the whole word, as the generator SplitMix64 does.
constexpr std::uint64_t scramble(std::uint64_t word) {
  word = (word ^ word >> 30) * 0xBF58476D1CE4E5B9;
  word = (word ^ word >> 27) * 0x94D049BB133111EB;
  return word ^ word >> 31;
}

/// Changes with any bit of any value, but not with the rank that holds it.
class Fingerprint {
 public:
  void add(std::uint64_t place, double value) {
    sum_ += scramble(scramble(place + 1) ^ std::bit_cast<std::uint64_t>(value));
  }

  /// Collective.
  void print() const {
    unsigned long long total = sum_;
    MPI_Allreduce(MPI_IN_PLACE, &total, 1, MPI_UNSIGNED_LONG_LONG, MPI_SUM, MPI_COMM_WORLD);
    if (is_first_rank()) std::printf("fingerprint: %016llx\n", total);
  }

 private:
  std::uint64_t sum_ = 0;
};

/// The whole of `main`.
inline int run(const char* name, int count, char** arguments, void (*simulate)(Options&)) {
  MPI_Init(&count, &arguments);
  int status = EXIT_SUCCESS;
  try {
    Options options(count, arguments);
    simulate(options);
  } catch (const Failure& failure) {
    if (is_first_rank()) std::fprintf(stderr, "%s: %s\n", name, failure.what());
    status = EXIT_FAILURE;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s: out of memory (%s); use fewer --cells or more nodes\n", name, error.what());
    MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
  }
  MPI_Finalize();
  return status;
}

}  // namespace model
