#include "blocks.h"

struct Shape {
  int ints, extent, offsets[UNIT];
};

static const struct Shape shapes[] = {
    {1, 1, {0}},
    {1, 2, {1}},
    {2, 2, {0, 1}},
    {2, 3, {0, 2}},
    {3, 3, {2, 0, 1}},
    {3, 5, {1, 2, 3}},
    {6, 9, {0, 1, 3, 4, 7, 8}},
};
static const struct Shape empty = {0, 0, {0}};

static MPI_Datatype type_of(const struct Shape* shape) {
  if (shape == &shapes[0]) return MPI_INT;
  MPI_Datatype plain;
  MPI_Datatype type;
  MPI_Type_create_indexed_block(shape->ints, 1, shape->offsets, MPI_INT, &plain);
  MPI_Type_create_resized(plain, 0, shape->extent * (MPI_Aint)sizeof(int), &type);
  MPI_Type_free(&plain);
  MPI_Type_commit(&type);
  return type;
}

/// No data may be none of a type, some of an empty type, or none of no type.
static void describe(struct Blocks* all, int block, const struct Shape* shape, bool may_lack_type) {
  const int way = may_lack_type ? draw_own(3) : 0;
  all->shapes[block] = way == 0 ? shape : &empty;
  all->counts[block] = way == 1 ? 3 : all->ints[block] / shape->ints;
  all->types[block] = way == 2 ? MPI_DATATYPE_NULL : type_of(all->shapes[block]);
}

void lay_out(struct Blocks* all, enum Form form) {
  const struct Shape* common = &shapes[draw_own(2) == 0 ? 0 : draw_own(LENGTH(shapes))];
  const int first = form == EQUAL ? 0 : draw_own(MOST_BLOCKS);
  int end = 0;
  all->types[0] = MPI_DATATYPE_NULL;
  for (int i = 0; i < all->blocks; ++i) {
    const int block = (first + i) % all->blocks;
    describe(all, block, form == W ? &shapes[draw_own(LENGTH(shapes))] : common, form != V && all->ints[block] == 0);
    if (form != EQUAL) end += draw_own(2) * common->extent;
    all->places[block] = end / common->extent;
    all->wide_places[block] = all->byte_places[block] = end * (int)sizeof(int);
    end += all->counts[block] * all->shapes[block]->extent;
  }
  all->length = (end + UNIT) * sizeof(int);
  all->data = (int*)blank(all->length);
  all->expected = (int*)blank(all->length);
}

void write_block(const struct Blocks* all, int block, int* memory, uint64_t seed) {
  const struct Shape* shape = all->shapes[block];
  int* origin = memory + all->byte_places[block] / sizeof(int);
  for (int i = 0; i < all->ints[block]; ++i) {
    origin[i / shape->ints * shape->extent + shape->offsets[i % shape->ints]] = (int)(seed % 1000000007) + i;
  }
}

void free_types(struct Blocks* all) {
  for (int i = 0; i < all->blocks; ++i) {
    if (all->types[i] != MPI_INT && all->types[i] != MPI_DATATYPE_NULL) MPI_Type_free(&all->types[i]);
  }
}
