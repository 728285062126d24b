// Spawned processes belong to another MPI_COMM_WORLD, with or without Fairlead. Two ranks.
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "harness.h"

static void talk_across(MPI_Comm inter, bool is_child) {
  MPI_Comm merged, copy;
  FOR_EACH_SIZE(bytes) {
    if (rank == 0 && is_child) expect_pattern(bytes, 1, 0, 0, inter);
    if (rank == 0 && !is_child) send_pattern(bytes, 1, 0, 0, inter);
  }
  MPI_Intercomm_merge(inter, is_child, &merged);
  MPI_Comm_dup(merged, &copy);
  ring_of_all_sizes(merged);
  ring_of_all_sizes(copy);
  ring_of_all_sizes(WORLD);
  MPI_Comm_free(&copy);
  MPI_Comm_free(&merged);
  MPI_Comm_disconnect(&inter);
}

static void spawn_with_preload(const char* library) {
  char self[4096] = "", preload[4096];
  MPI_Comm inter;
  CHECK(readlink("/proc/self/exe", self, sizeof self - 1) > 0);
  snprintf(preload, sizeof preload, "LD_PRELOAD=%s", library == NULL ? "" : library);
  char* arguments[] = {preload, self, "child", NULL};
  // Rank 1 joins the spawn only once rank 0, which is blocked in it, has taken this message.
  MPI_Request receive = MPI_REQUEST_NULL;
  if (rank == 0) {
    MPI_Irecv(blank(LARGE), LARGE, MPI_BYTE, 1, 0, WORLD, &receive);
  } else {
    sleep_ms(20);
    MPI_Ssend(patterned(LARGE, 1), LARGE, MPI_BYTE, 0, 0, WORLD);
  }
  MPI_Comm_spawn("env", arguments, 1, MPI_INFO_NULL, 0, WORLD, &inter, MPI_ERRCODES_IGNORE);
  MPI_Wait(&receive, MPI_STATUS_IGNORE);
  talk_across(inter, false);
}

CASE(a_child_with_the_same_library) { spawn_with_preload(getenv("LD_PRELOAD")); }
CASE(a_child_with_the_host_alone) { spawn_with_preload(NULL); }

NAMED_CASE(child) {
  MPI_Comm parent;
  MPI_Comm_get_parent(&parent);
  talk_across(parent, true);
}
