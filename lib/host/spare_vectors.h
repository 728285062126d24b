#pragma once

#include <array>
#include <cstdint>

#include "base/handle_map.h"
#include "datatype/layout.h"
#include "host/api.h"

namespace fairlead::host {

/// ScaLAPACK makes, commits and frees a vector datatype for every message, which costs more than the message. So a
/// freed vector of a predefined type stays in the host, with its layout, for the next call with the same arguments.
/// Where the host's handles cannot be reused, only the layout stays.
class SpareVectors {
 public:
  struct Recipe {
    int count = 0;
    int length = 0;
    int stride = 0;
    MPI_Datatype element{};

    bool operator==(const Recipe&) const = default;
  };
  struct Vector {
    Recipe recipe;
    MPI_Datatype type{};
    LayoutRef layout;
    bool is_spare = false;
    bool is_committed = false;  ///< As the program sees it.
  };

  SpareVectors() = default;
  SpareVectors(const SpareVectors&) = delete;
  SpareVectors& operator=(const SpareVectors&) = delete;
  ~SpareVectors();

  /// Zero if there is none.
  MPI_Datatype take(const Recipe& recipe);
  /// The host has just made `type`.
  void note(const Recipe& recipe, MPI_Datatype type);
  Vector* find(MPI_Datatype type) const { return by_type_.find(key_of(type)); }
  /// The program has freed it. Returns whether its handle stays.
  bool keep(Vector& vector);
  /// It may no longer be like a new one, so it is never handed out again.
  void disown(MPI_Datatype type);

 private:
  static constexpr int kPlaceBits = 9;

  Vector& place_of(const Recipe& recipe);
  void free_if_spare(Vector& vector);

  std::array<Vector, 1 << kPlaceBits> vectors_;
  HandleMap<Vector*> by_type_;
};

}  // namespace fairlead::host
