#include "draws.h"

#include <stdlib.h>

static uint64_t seed, shared_draws, own_draws;

static int setting(const char* name, int otherwise) {
  const char* text = getenv(name);
  return text != NULL ? (int)strtol(text, NULL, 10) : otherwise;
}

int start_draws(void) {
  CHECK(ranks <= MOST_RANKS);
  seed = setting("COLLECTIVE_SEED", 1);
  shared_draws = own_draws = 0;
  return setting("COLLECTIVE_ROUNDS", 4);
}

static uint64_t stir(uint64_t x) {
  x = (x + 1) * 0x9E3779B97F4A7C15U;
  x = (x ^ x >> 32) * 0xD6E8FEB86659FD93U;
  return x ^ x >> 29;
}

uint64_t mix(uint64_t a, uint64_t b, uint64_t c) { return stir(stir(stir(a) + b) + c); }

int draw(int limit) { return (int)(mix(seed, MOST_RANKS, shared_draws++) % limit); }
int draw_own(int limit) { return (int)(mix(seed, rank, own_draws++) % limit); }

int draw_size(int most) {
  const int limits[] = {0, 2, 8, 8, 40, 40, 300, 300, most / 10, most};
  const int limit = limits[draw(LENGTH(limits))];
  return limit == 0 ? 0 : 1 + draw(limit);
}

struct Team team_of(MPI_Comm comm) {
  struct Team team = {comm, 0, 0};
  MPI_Comm_rank(comm, &team.me);
  MPI_Comm_size(comm, &team.size);
  return team;
}

struct Team draw_team(void) {
  const int colour = draw(3) == 0 ? draw_own(2) : 0;
  const int key = draw(3) == 0 ? rank : draw_own(100);
  MPI_Comm comm;
  MPI_Comm_split(WORLD, colour, key, &comm);
  return team_of(comm);
}
