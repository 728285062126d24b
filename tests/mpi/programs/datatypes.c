// Derived datatypes, checked against the host's MPI_Pack and MPI_Unpack. Two ranks.
#include <string.h>

#include "harness.h"

// Checks `count` elements of `type` as a send and, unless it overlaps itself, as a receive.
static void check_count(MPI_Datatype type, int count, bool overlaps) {
  MPI_Aint lower, extent, true_lower, true_extent;
  int size, position = 0;
  MPI_Type_size(type, &size);
  MPI_Type_get_extent(type, &lower, &extent);
  MPI_Type_get_true_extent(type, &true_lower, &true_extent);
  if (size == 0) true_lower = true_extent = 0;
  const MPI_Aint travel = (count - 1) * extent, origin = 64 - true_lower - (travel < 0 ? travel : 0);
  const size_t span = 128 + true_extent + (travel < 0 ? -travel : travel);
  const int bytes = size * count;

  unsigned char *out = patterned(span, 1), *packed = blank(bytes + 1), *arrived = blank(bytes + 1);
  MPI_Pack(out + origin, count, type, packed, bytes + 1, &position, WORLD);
  MPI_Sendrecv(out + origin, count, type, next, 0, arrived, bytes, MPI_PACKED, previous, 0, WORLD, MPI_STATUS_IGNORE);
  CHECK(memcmp(arrived, packed, bytes + 1) == 0);
  if (overlaps) return;

  unsigned char* expected = blank(span);
  position = 0;
  // MPICH 4.0 would divide by the size.
  if (size != 0) MPI_Unpack(packed, bytes + 1, &position, expected + origin, count, type, WORLD);
  for (int to_self = 0; to_self < 2; ++to_self) {
    MPI_Status status;
    int received;
    unsigned char* in = blank(span);
    MPI_Sendrecv(out + origin, count, type, to_self ? rank : next, 1, in + origin, count, type,
                 to_self ? rank : previous, 1, WORLD, &status);
    MPI_Get_count(&status, type, &received);
    CHECK_EQ(received, size == 0 ? 0 : count);
    CHECK(memcmp(in, expected, span) == 0);
  }
}

static void check_counts(const char* name, MPI_Datatype type, bool overlaps) {
  const int counts[] = {1, 2, 37, 3001};
  for (int i = 0; i < LENGTH(counts); ++i) {
    note("%d of %s", counts[i], name);
    check_count(type, counts[i], overlaps);
    release_buffers();
  }
}

// Makes a type with `constructor`, whose last argument is `&type`, and checks it.
#define CHECK_TYPE(constructor, overlaps)       \
  do {                                          \
    MPI_Datatype type;                          \
    constructor;                                \
    MPI_Type_commit(&type);                     \
    check_counts(#constructor, type, overlaps); \
    MPI_Type_free(&type);                       \
  } while (0)

static const int lengths[] = {2, 0, 1, 3}, places[] = {9, 4, 0, 5};
static const MPI_Aint offsets[] = {72, 3, -16, 24};

CASE(predefined_types_with_and_without_padding) {
  const MPI_Datatype types[] = {MPI_CHAR,      MPI_SHORT,           MPI_DOUBLE,           MPI_C_DOUBLE_COMPLEX,
                                MPI_2INT,      MPI_SHORT_INT,       MPI_DOUBLE_INT,       MPI_LONG_INT,
                                MPI_FLOAT_INT, MPI_LONG_DOUBLE_INT, MPI_2DOUBLE_PRECISION};
  for (int i = 0; i < LENGTH(types); ++i) check_counts("a predefined type", types[i], false);
}

CASE(every_constructor) {
  const MPI_Datatype members[] = {MPI_DOUBLE, MPI_INT, MPI_SHORT_INT, MPI_CHAR};
  CHECK_TYPE(MPI_Type_contiguous(5, MPI_INT, &type), false);
  CHECK_TYPE(MPI_Type_vector(7, 3, 5, MPI_DOUBLE, &type), false);
  CHECK_TYPE(MPI_Type_create_hvector(7, 3, 13, MPI_SHORT, &type), false);
  CHECK_TYPE(MPI_Type_indexed(4, lengths, places, MPI_INT, &type), false);
  CHECK_TYPE(MPI_Type_create_hindexed(4, lengths, offsets, MPI_DOUBLE, &type), false);
  CHECK_TYPE(MPI_Type_create_indexed_block(4, 1, places, MPI_DOUBLE_INT, &type), false);
  CHECK_TYPE(MPI_Type_create_hindexed_block(4, 3, offsets, MPI_INT, &type), false);
  CHECK_TYPE(MPI_Type_create_struct(4, lengths, offsets, members, &type), false);
  CHECK_TYPE(MPI_Type_dup(MPI_SHORT_INT, &type), false);
}

CASE(parts_of_arrays) {
  const int whole[] = {6, 5, 7}, part[] = {3, 2, 4}, start[] = {1, 3, 2}, grid[] = {2, 1, 3};
  const int kinds[] = {MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_NONE, MPI_DISTRIBUTE_CYCLIC};
  const int blocks[] = {MPI_DISTRIBUTE_DFLT_DARG, MPI_DISTRIBUTE_DFLT_DARG, 2};
  for (int fortran = 0; fortran < 2; ++fortran) {
    const int order = fortran ? MPI_ORDER_FORTRAN : MPI_ORDER_C;
    CHECK_TYPE(MPI_Type_create_subarray(3, whole, part, start, order, MPI_FLOAT, &type), false);
    CHECK_TYPE(MPI_Type_create_darray(6, 3, 3, whole, kinds, blocks, grid, order, MPI_SHORT, &type), false);
  }
}

CASE(resized_and_nested_types) {
  MPI_Datatype column, padded;
  MPI_Type_vector(4, 1, 3001, MPI_INT, &column);
  MPI_Type_create_resized(MPI_INT, -4, 12, &padded);
  CHECK_TYPE(MPI_Type_create_resized(column, 0, sizeof(int), &type), false);
  CHECK_TYPE(MPI_Type_dup(padded, &type), false);
  CHECK_TYPE(MPI_Type_vector(3, 2, 4, padded, &type), false);
  CHECK_TYPE(MPI_Type_indexed(4, lengths, places, padded, &type), false);
  MPI_Type_free(&column);
  MPI_Type_free(&padded);
}

CASE(negative_strides_and_extents) {
  CHECK_TYPE(MPI_Type_vector(5, 2, -3, MPI_INT, &type), false);
  CHECK_TYPE(MPI_Type_create_hvector(5, 1, -8, MPI_DOUBLE, &type), false);
  CHECK_TYPE(MPI_Type_create_resized(MPI_INT, 0, -8, &type), false);
}

CASE(a_send_may_overlap_itself) {
  CHECK_TYPE(MPI_Type_vector(5, 4, 1, MPI_INT, &type), true);
  CHECK_TYPE(MPI_Type_vector(5, 2, 0, MPI_INT, &type), true);
  CHECK_TYPE(MPI_Type_create_resized(MPI_DOUBLE, 0, 0, &type), true);
}

CASE(empty_types) {
  CHECK_TYPE(MPI_Type_contiguous(0, MPI_INT, &type), false);
  CHECK_TYPE(MPI_Type_vector(3, 0, 2, MPI_INT, &type), false);
  CHECK_TYPE(MPI_Type_indexed(0, lengths, places, MPI_INT, &type), false);
}

CASE(absolute_addresses_from_the_bottom) {
  FOR_EACH_SIZE(bytes) {
    unsigned char* parts[2][2] = {{patterned(bytes, 1), patterned(9, 2)}, {blank(bytes), blank(9)}};
    MPI_Datatype types[2];
    for (int side = 0; side < 2; ++side) {
      MPI_Aint addresses[2];
      for (int i = 0; i < 2; ++i) MPI_Get_address(parts[side][i], &addresses[i]);
      MPI_Type_create_hindexed(2, (int[]){bytes, 9}, addresses, MPI_BYTE, &types[side]);
      MPI_Type_commit(&types[side]);
    }
    MPI_Sendrecv(MPI_BOTTOM, 1, types[0], next, 0, MPI_BOTTOM, 1, types[1], previous, 0, WORLD, MPI_STATUS_IGNORE);
    CHECK(has_pattern(parts[1][0], bytes, 1) && has_pattern(parts[1][1], 9, 2));
    for (int side = 0; side < 2; ++side) MPI_Type_free(&types[side]);
  }
}

CASE(a_message_may_end_inside_an_element) {
  const int out[5] = {1, 2, 3, 4, 5}, expected[10] = {1, 0, 2, 0, 3, 4, 0, 5, 0, 0};
  int in[10] = {0}, count;
  MPI_Datatype triple;
  MPI_Status status;
  MPI_Type_vector(3, 1, 2, MPI_INT, &triple);
  MPI_Type_commit(&triple);
  MPI_Sendrecv(out, 5, MPI_INT, next, 0, in, 2, triple, previous, 0, WORLD, &status);
  CHECK(memcmp(in, expected, sizeof in) == 0);
  MPI_Get_count(&status, triple, &count);
  CHECK_EQ(count, MPI_UNDEFINED);
  MPI_Get_elements(&status, triple, &count);
  CHECK_EQ(count, 5);
  MPI_Type_free(&triple);
}

#ifdef MPICH
CASE(an_empty_message_needs_no_datatype) {
  MPI_Request requests[2];
  MPI_Status status;
  MPI_Sendrecv(NULL, 0, MPI_DATATYPE_NULL, next, 7, NULL, 0, MPI_DATATYPE_NULL, previous, MPI_ANY_TAG, WORLD, &status);
  CHECK_EQ(status.MPI_TAG, 7);
  MPI_Irecv(NULL, 0, MPI_DATATYPE_NULL, previous, MPI_ANY_TAG, WORLD, &requests[0]);
  MPI_Isend(NULL, 0, MPI_DATATYPE_NULL, next, 8, WORLD, &requests[1]);
  MPI_Wait(&requests[0], &status);
  MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
  CHECK_EQ(status.MPI_TAG, 8);
}
#endif
