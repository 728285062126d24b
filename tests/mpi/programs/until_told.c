// A job that lasts. It makes the file $STEP.running, and ends once $STEP.stop exists.
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "harness.h"

static const char* file_for(const char* state) {
  static char path[256];
  snprintf(path, sizeof path, "%s.%s", getenv("STEP"), state);
  return path;
}

CASE(messages_go_round_until_told) {
  const char* step = getenv("STEP");
  CHECK(step != NULL);
  for (int lap = 0, is_told = 0; !is_told; ++lap) {
    const int bytes = 8 << lap % 16;
    const unsigned seed = step[0] * 1000003U + lap * ranks;  // Another step's bytes would not pass.
    unsigned char* in = blank(bytes);
    MPI_Sendrecv(patterned(bytes, seed + rank), bytes, MPI_BYTE, next, 0, in, bytes, MPI_BYTE, previous, 0, WORLD,
                 MPI_STATUS_IGNORE);
    CHECK(has_pattern(in, bytes, seed + previous));
    release_buffers();
    if (rank == 0 && lap == 32) close(creat(file_for("running"), 0600));
    is_told = access(file_for("stop"), F_OK) == 0;
    MPI_Bcast(&is_told, 1, MPI_INT, 0, WORLD);
    sleep_ms(1);
  }
}
