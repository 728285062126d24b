// What a job keeps in /dev/shm. Run with a /dev/shm of its own, which the host does not use. Two ranks or more.
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "harness.h"

void start_mpi(void) {
  umask(0);
  MPI_Init(NULL, NULL);
}

NAMED_CASE(segments_are_private_to_the_user) {
  int segments = 0;
  ring_of_all_sizes(WORLD);
  DIR* mappings = opendir("/proc/self/map_files");
  CHECK(mappings != NULL);
  for (const struct dirent* entry; (entry = readdir(mappings)) != NULL;) {
    char path[4096] = "";
    struct stat file;
    if (readlinkat(dirfd(mappings), entry->d_name, path, sizeof path - 1) < 0) continue;
    if (strncmp(path, "/dev/shm/", 9) != 0) continue;
    CHECK_EQ(fstatat(dirfd(mappings), entry->d_name, &file, 0), 0);
    CHECK_EQ(file.st_mode & 077, 0);
    ++segments;
  }
  closedir(mappings);
  CHECK(segments > 0);
}

// Pages that were mapped but not reserved would now raise SIGBUS.
NAMED_CASE(the_space_runs_out_after_the_start) {
  if (rank == 0) {
    const int file = open("/dev/shm/filler", O_CREAT | O_WRONLY, 0600);
    const unsigned char* page = blank(4096);
    while (write(file, page, 4096) > 0) continue;
    CHECK_EQ(errno, ENOSPC);
    close(file);
  }
  MPI_Barrier(WORLD);
  for (int round = 0; round < 5; ++round) ring_of_all_sizes(WORLD);
}

NAMED_CASE(all_ranks_are_killed) {
  ring_of_all_sizes(WORLD);
  MPI_Barrier(WORLD);
  raise(SIGKILL);
}
