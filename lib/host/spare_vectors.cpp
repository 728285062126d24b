#include "host/spare_vectors.h"

#include <utility>

#include "host/recipe.h"

namespace fairlead::host {

SpareVectors::~SpareVectors() {
  for (Vector& vector : vectors_) free_if_spare(vector);
}

SpareVectors::Vector& SpareVectors::place_of(const Recipe& recipe) {
  constexpr std::uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
  std::uint64_t hash = key_of(recipe.element);
  for (const int number : {recipe.count, recipe.length, recipe.stride}) hash = (hash + number) * kGoldenRatio;
  return vectors_[hash >> (64 - kPlaceBits)];
}

MPI_Datatype SpareVectors::take(const Recipe& recipe) {
  Vector& vector = place_of(recipe);
  if (!vector.is_spare || vector.recipe != recipe) return {};
  vector.is_spare = vector.is_committed = false;
  return vector.type;
}

void SpareVectors::note(const Recipe& recipe, MPI_Datatype type) {
  Vector& vector = place_of(recipe);
  // The handle of any other element could come to mean another type.
  if (combiner_of(recipe.element) != MPI_COMBINER_NAMED) return;
  LayoutRef layout = vector.recipe == recipe ? vector.layout : nullptr;
  free_if_spare(vector);
  disown(vector.type);
  vector = {recipe, type, std::move(layout)};
  by_type_.set(key_of(type), &vector);
}

bool SpareVectors::keep(Vector& vector) {
  vector.is_spare = kReusesDatatypes;
  if (!vector.is_spare) by_type_.erase(key_of(std::exchange(vector.type, {})));
  return vector.is_spare;
}

void SpareVectors::disown(MPI_Datatype type) {
  Vector* vector = find(type);
  if (vector == nullptr) return;
  by_type_.erase(key_of(type));
  *vector = {};
}

void SpareVectors::free_if_spare(Vector& vector) {
  if (MPI_Datatype type = vector.type; vector.is_spare) api.Type_free(&type);
}

}  // namespace fairlead::host
