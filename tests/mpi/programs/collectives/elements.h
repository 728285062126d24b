// Every predefined datatype and operation, as a serial reference sees them. Floating-point values are small whole
// numbers, so that no order of a reduction rounds them.
#pragma once

#include "draws.h"

enum Op { SUM, PROD, MIN, MAX, LAND, LOR, LXOR, BAND, BOR, BXOR, MINLOC, MAXLOC, COMPOSE, ADD, OPS };

enum Coding { NONE, SIGNED, UNSIGNED, TRUTH, REAL, EXTENDED };
struct Part {
  enum Coding coding;
  int bytes, offset;
};

struct Element {
  const char* name;
  MPI_Datatype type;
  unsigned ops;  ///< A bit for each Op that it takes.
  struct Part first, second;
};

/// A number, a complex number, a value and its location, or the map x -> first * x + second.
struct Value {
  int64_t first, second;
};

/// Returns how many there are.
int list_elements(struct Element* list);
enum { MOST_ELEMENTS = 80 };

struct Value value_from(const struct Element* element, enum Op op, uint64_t random);
struct Value combine(const struct Element* element, enum Op op, struct Value left, struct Value right);
void store(const struct Element* element, unsigned char* at, struct Value value);
struct Value load(const struct Element* element, const unsigned char* at);
/// Whether `at` holds this value. It is left blank, apart from any gaps in the element.
bool take(const struct Element* element, unsigned char* at, struct Value value);
