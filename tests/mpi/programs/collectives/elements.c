#include "elements.h"

#include <string.h>

#ifdef __SIZEOF_FLOAT128__
__extension__ typedef __float128 Quad;
#else
typedef long double Quad;
#endif

enum {
  ARITHMETIC = 1 << SUM | 1 << PROD,
  ORDERED = ARITHMETIC | 1 << MIN | 1 << MAX,
  LOGIC = 1 << LAND | 1 << LOR | 1 << LXOR,
  BITS = 1 << BAND | 1 << BOR | 1 << BXOR,
  LOCATED = 1 << MINLOC | 1 << MAXLOC,
};

static int bytes_of(MPI_Datatype type) {
  int bytes;
  MPI_Type_size(type, &bytes);
  return bytes;
}

static struct Element single(const char* name, MPI_Datatype type, unsigned ops, enum Coding coding) {
  return (struct Element){name, type, ops, {coding, bytes_of(type), 0}, {NONE, 0, 0}};
}

static struct Element twin(const char* name, MPI_Datatype type, unsigned ops, enum Coding coding) {
  const int half = bytes_of(type) / 2;
  return (struct Element){name, type, ops, {coding, half, 0}, {coding, half, half}};
}

static struct Element with_int(const char* name, MPI_Datatype type, enum Coding coding) {
  const int bytes = bytes_of(type) - (int)sizeof(int);
  return (struct Element){name, type, LOCATED, {coding, bytes, 0}, {SIGNED, sizeof(int), bytes < 4 ? 4 : bytes}};
}

#define C_INT(type, coding) single(#type, type, ORDERED | LOGIC | BITS, coding)
#define OTHER_INT(type) single(#type, type, ORDERED | BITS, SIGNED)
#define FLOAT(type, coding) single(#type, type, ORDERED, coding)
#define COMPLEX(type, coding) twin(#type, type, ARITHMETIC, coding)
#define LOGICAL(type) single(#type, type, LOGIC, TRUTH)

int list_elements(struct Element* list) {
  MPI_Datatype integer_kind;
  MPI_Datatype real_kind;
  MPI_Datatype extended_kind;
  MPI_Datatype complex_kind;
  MPI_Type_create_f90_integer(4, &integer_kind);
  MPI_Type_create_f90_real(10, MPI_UNDEFINED, &real_kind);
#ifdef MPICH
  extended_kind = MPI_LONG_DOUBLE;  // It has no such kind.
#else
  MPI_Type_create_f90_real(18, MPI_UNDEFINED, &extended_kind);
#endif
  MPI_Type_create_f90_complex(5, MPI_UNDEFINED, &complex_kind);
  // clang-format off
  const struct Element all[] = {
      C_INT(MPI_SIGNED_CHAR, SIGNED), C_INT(MPI_SHORT, SIGNED), C_INT(MPI_INT, SIGNED), C_INT(MPI_LONG, SIGNED),
      C_INT(MPI_LONG_LONG, SIGNED), C_INT(MPI_INT8_T, SIGNED), C_INT(MPI_INT16_T, SIGNED), C_INT(MPI_INT32_T, SIGNED),
      C_INT(MPI_INT64_T, SIGNED), C_INT(MPI_UNSIGNED_CHAR, UNSIGNED), C_INT(MPI_UNSIGNED_SHORT, UNSIGNED),
      C_INT(MPI_UNSIGNED, UNSIGNED), C_INT(MPI_UNSIGNED_LONG, UNSIGNED), C_INT(MPI_UNSIGNED_LONG_LONG, UNSIGNED),
      C_INT(MPI_UINT8_T, UNSIGNED), C_INT(MPI_UINT16_T, UNSIGNED), C_INT(MPI_UINT32_T, UNSIGNED),
      C_INT(MPI_UINT64_T, UNSIGNED),
      OTHER_INT(MPI_INTEGER), OTHER_INT(MPI_INTEGER1), OTHER_INT(MPI_INTEGER2), OTHER_INT(MPI_INTEGER4),
      OTHER_INT(MPI_INTEGER8), OTHER_INT(MPI_AINT), OTHER_INT(MPI_OFFSET), OTHER_INT(MPI_COUNT),
      OTHER_INT(integer_kind),
      FLOAT(MPI_FLOAT, REAL), FLOAT(MPI_DOUBLE, REAL), FLOAT(MPI_LONG_DOUBLE, EXTENDED), FLOAT(MPI_REAL, REAL),
      FLOAT(MPI_DOUBLE_PRECISION, REAL), FLOAT(MPI_REAL4, REAL), FLOAT(MPI_REAL8, REAL), FLOAT(real_kind, REAL),
      FLOAT(extended_kind, EXTENDED),
      COMPLEX(MPI_C_FLOAT_COMPLEX, REAL), COMPLEX(MPI_C_DOUBLE_COMPLEX, REAL),
      COMPLEX(MPI_C_LONG_DOUBLE_COMPLEX, EXTENDED), COMPLEX(MPI_CXX_FLOAT_COMPLEX, REAL),
      COMPLEX(MPI_CXX_DOUBLE_COMPLEX, REAL), COMPLEX(MPI_CXX_LONG_DOUBLE_COMPLEX, EXTENDED), COMPLEX(MPI_COMPLEX, REAL),
      COMPLEX(MPI_DOUBLE_COMPLEX, REAL), COMPLEX(MPI_COMPLEX8, REAL), COMPLEX(MPI_COMPLEX16, REAL),
      COMPLEX(complex_kind, REAL),
#ifdef MPI_REAL16
      FLOAT(MPI_REAL16, REAL),
#endif
#if defined(MPI_COMPLEX32) && OMPI_MAJOR_VERSION != 5  // Version 5 names it, but refuses it as an invalid datatype.
      COMPLEX(MPI_COMPLEX32, REAL),
#endif
#ifdef MPI_LOGICAL1
      LOGICAL(MPI_LOGICAL1), LOGICAL(MPI_LOGICAL2), LOGICAL(MPI_LOGICAL4), LOGICAL(MPI_LOGICAL8),
#endif
      LOGICAL(MPI_C_BOOL), LOGICAL(MPI_CXX_BOOL), LOGICAL(MPI_LOGICAL), single("MPI_BYTE", MPI_BYTE, BITS, UNSIGNED),
      with_int("MPI_SHORT_INT", MPI_SHORT_INT, SIGNED), with_int("MPI_2INT", MPI_2INT, SIGNED),
      with_int("MPI_LONG_INT", MPI_LONG_INT, SIGNED), with_int("MPI_FLOAT_INT", MPI_FLOAT_INT, REAL),
      with_int("MPI_DOUBLE_INT", MPI_DOUBLE_INT, REAL), with_int("MPI_LONG_DOUBLE_INT", MPI_LONG_DOUBLE_INT, EXTENDED),
      twin("MPI_2INTEGER", MPI_2INTEGER, LOCATED, SIGNED), twin("MPI_2REAL", MPI_2REAL, LOCATED, REAL),
      twin("MPI_2DOUBLE_PRECISION", MPI_2DOUBLE_PRECISION, LOCATED, REAL),
  };
  // clang-format on
  CHECK(LENGTH(all) <= MOST_ELEMENTS);
  memcpy(list, all, sizeof all);
  return LENGTH(all);
}

static int64_t wrapped(struct Part part, uint64_t bits) {
  if (part.coding == NONE) return 0;
  if (part.coding >= REAL) return (int64_t)bits;
  const int spare = 64 - 8 * part.bytes;
  return part.coding == SIGNED ? (int64_t)(bits << spare) >> spare : (int64_t)(bits << spare >> spare);
}

static int64_t part_from(struct Part part, enum Op op, uint64_t random) {
  if (part.coding == TRUTH) return (int64_t)(random % 2);
  if (part.coding >= REAL || op == MINLOC || op == MAXLOC) return wrapped(part, random % 5 - 2);
  return op >= LAND && op <= LXOR && random % 3 == 0 ? 0 : wrapped(part, random);
}

struct Value value_from(const struct Element* element, enum Op op, uint64_t random) {
  return (struct Value){part_from(element->first, op, random), part_from(element->second, op, random >> 24)};
}

static struct Value unwrapped(bool is_unsigned, enum Op op, struct Value left, struct Value right) {
  const uint64_t a = left.first;
  const uint64_t b = left.second;
  const uint64_t c = right.first;
  const uint64_t d = right.second;
  const bool less = is_unsigned ? a < c : left.first < right.first;
  const uint64_t place = a == c ? (left.second < right.second ? b : d) : less == (op == MINLOC) ? b : d;
  // clang-format off
  const uint64_t results[OPS][2] = {
      [SUM] = {a + c, b + d}, [PROD] = {a * c - b * d, a * d + b * c}, [MIN] = {less ? a : c}, [MAX] = {less ? c : a},
      [LAND] = {a && c}, [LOR] = {a || c}, [LXOR] = {!a != !c}, [BAND] = {a & c}, [BOR] = {a | c}, [BXOR] = {a ^ c},
      [MINLOC] = {less ? a : c, place}, [MAXLOC] = {less ? c : a, place},
      [COMPOSE] = {a * c, a * d + b}, [ADD] = {a + c, b + d},
  };
  // clang-format on
  return (struct Value){(int64_t)results[op][0], (int64_t)results[op][1]};
}

struct Value combine(const struct Element* element, enum Op op, struct Value left, struct Value right) {
  const struct Value value = unwrapped(element->first.coding == UNSIGNED, op, left, right);
  return (struct Value){wrapped(element->first, value.first), wrapped(element->second, value.second)};
}

union Number {
  uint64_t bits;  // Little-endian, so any of its first bytes make a narrower integer.
  float single;
  double twice;
  long double extended;
  Quad quad;
};

static void store_part(struct Part part, unsigned char* at, int64_t value) {
  union Number number = {(uint64_t)value};
  if (part.coding == EXTENDED) number.extended = (long double)value;
  if (part.coding == REAL && part.bytes == 4) number.single = (float)value;
  if (part.coding == REAL && part.bytes == 8) number.twice = (double)value;
  if (part.coding == REAL && part.bytes == 16) number.quad = (Quad)value;
  memcpy(at + part.offset, &number, part.bytes);
}

static int64_t load_part(struct Part part, const unsigned char* at) {
  union Number number = {0};
  memcpy(&number, at + part.offset, part.bytes);
  if (part.coding < REAL) return wrapped(part, number.bits);
  const long double real = part.coding == EXTENDED ? number.extended
                           : part.bytes == 4       ? number.single
                           : part.bytes == 8       ? number.twice
                                                   : (long double)number.quad;
  CHECK(real > -1e18 && real < 1e18 && real == (long double)(int64_t)real);
  return (int64_t)real;
}

void store(const struct Element* element, unsigned char* at, struct Value value) {
  store_part(element->first, at, value.first);
  store_part(element->second, at, value.second);
}

struct Value load(const struct Element* element, const unsigned char* at) {
  return (struct Value){load_part(element->first, at), load_part(element->second, at)};
}

bool take(const struct Element* element, unsigned char* at, struct Value value) {
  const struct Value found = load(element, at);
  memset(at + element->first.offset, BLANK, element->first.bytes);
  memset(at + element->second.offset, BLANK, element->second.bytes);
  return found.first == value.first && found.second == value.second;
}
