// The kernel refuses process_vm_readv, as it does in many containers. Three ranks.
// REFUSE_FROM_START in the environment has a rank refused before MPI_Init.
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "harness.h"

static void refuse_reads(void) {
  struct sock_filter filter[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 1, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_writev, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  const struct sock_fprog program = {LENGTH(filter), filter};
  CHECK_EQ(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
  CHECK_EQ(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), 0);
  CHECK(syscall(SYS_process_vm_readv, getpid(), NULL, 0, NULL, 0, 0) == -1 && errno == EPERM);
}

void start_mpi(void) {
  if (getenv("REFUSE_FROM_START") != NULL) refuse_reads();
  MPI_Init(NULL, NULL);
}

CASE(messages_arrive) { ring_of_all_sizes(WORLD); }

CASE(ranks_are_refused_one_by_one_with_messages_under_way) {
  enum { UNDER_WAY = 4 };
  for (int refused = 0; refused < ranks; ++refused) {
    MPI_Request sends[UNDER_WAY];
    for (int i = 0; i < UNDER_WAY; ++i) MPI_Isend(patterned(LARGE, i), LARGE, MPI_BYTE, next, i, WORLD, &sends[i]);
    MPI_Probe(previous, UNDER_WAY - 1, WORLD, MPI_STATUS_IGNORE);
    if (rank == refused) refuse_reads();
    for (int i = 0; i < UNDER_WAY; ++i) expect_pattern(LARGE, i, previous, MPI_ANY_TAG, WORLD);
    MPI_Waitall(UNDER_WAY, sends, MPI_STATUSES_IGNORE);
    ring_of_all_sizes(WORLD);
  }
}
