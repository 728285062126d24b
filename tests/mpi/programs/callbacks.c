// The host calls the user's code, whose messages must meet those sent from outside any callback. Two ranks.
#include "harness.h"

static int calls;

// Rank 0 is the one inside a callback.
static void exchange(void) {
  ring_of_all_sizes(WORLD);
  ++calls;
}

static void check_exchanges(int expected) {
  for (int i = 0; rank != 0 && i < expected; ++i) exchange();
  CHECK_EQ(calls, expected);
  calls = 0;
}

static int copy_comm_attribute(MPI_Comm comm, int key, void* state, void* in, void* out, int* keep) {
  (void)comm, (void)key, (void)state;
  exchange();
  *(void**)out = in;
  *keep = 1;
  return MPI_SUCCESS;
}

static int delete_comm_attribute(MPI_Comm comm, int key, void* value, void* state) {
  (void)comm, (void)key, (void)value, (void)state;
  exchange();
  return MPI_SUCCESS;
}

CASE(communicator_attribute_callbacks_communicate) {
  if (rank == 0) {
    int key;
    MPI_Comm first, second;
    MPI_Comm_create_keyval(copy_comm_attribute, delete_comm_attribute, &key, NULL);
    MPI_Comm_dup(MPI_COMM_SELF, &first);
    MPI_Comm_set_attr(first, key, NULL);
    MPI_Comm_dup(first, &second);
    MPI_Comm_set_attr(first, key, &key);
    MPI_Comm_delete_attr(first, key);
    MPI_Comm_free(&second);
    MPI_Comm_free(&first);
    MPI_Comm_free_keyval(&key);
  }
  check_exchanges(4);
}

static int use_dying_comm(MPI_Comm comm, int key, void* value, void* state) {
  (void)key, (void)value, (void)state;
  ring_of_all_sizes(comm);
  ++calls;
  return MPI_SUCCESS;
}

CASE(a_destructor_uses_the_communicator_that_is_being_freed) {
  int key;
  MPI_Comm comm;
  MPI_Comm_dup(WORLD, &comm);
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, use_dying_comm, &key, NULL);
  if (rank == 0) MPI_Comm_set_attr(comm, key, NULL);
  if (rank != 0) use_dying_comm(comm, key, NULL, NULL);
  MPI_Comm_free(&comm);
  MPI_Comm_free_keyval(&key);
  CHECK_EQ(calls--, 1);
}

static int copy_type_attribute(MPI_Datatype type, int key, void* state, void* in, void* out, int* keep) {
  (void)type;
  return copy_comm_attribute(WORLD, key, state, in, out, keep);
}

static int delete_type_attribute(MPI_Datatype type, int key, void* value, void* state) {
  (void)type;
  return delete_comm_attribute(WORLD, key, value, state);
}

CASE(datatype_attribute_callbacks_communicate) {
  if (rank == 0) {
    int key;
    MPI_Datatype first = every_other_byte(2), second;
    MPI_Type_create_keyval(copy_type_attribute, delete_type_attribute, &key, NULL);
    MPI_Type_set_attr(first, key, NULL);
    MPI_Type_dup(first, &second);
    MPI_Type_free(&first);
    MPI_Type_free(&second);
    MPI_Type_free_keyval(&key);
  }
  check_exchanges(3);
}

static int delete_window_attribute(MPI_Win window, int key, void* value, void* state) {
  (void)window;
  return delete_comm_attribute(WORLD, key, value, state);
}

CASE(window_attribute_callbacks_communicate) {
  if (rank == 0) {
    int key;
    void* base;
    MPI_Win window;
    MPI_Win_allocate(8, 1, MPI_INFO_NULL, MPI_COMM_SELF, &base, &window);
    MPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, delete_window_attribute, &key, NULL);
    MPI_Win_set_attr(window, key, NULL);
    MPI_Win_free(&window);
    MPI_Win_free_keyval(&key);
  }
  check_exchanges(1);
}

static void on_comm_error(MPI_Comm* comm, int* code, ...) { (void)comm, (void)code, exchange(); }
static void on_file_error(MPI_File* file, int* code, ...) { (void)file, (void)code, exchange(); }

CASE(communicator_error_handlers_communicate) {
  if (rank == 0) {
    MPI_Comm comm;
    MPI_Errhandler handler;
    MPI_Comm_dup(MPI_COMM_SELF, &comm);
    MPI_Comm_create_errhandler(on_comm_error, &handler);
    MPI_Comm_set_errhandler(comm, handler);
    MPI_Comm_call_errhandler(comm, MPI_ERR_OTHER);
    CHECK_CLASS(MPI_Send(&rank, 1, MPI_INT, 5, 0, comm), MPI_ERR_RANK);
    MPI_Comm_split(comm, 0, 0, NULL);
    MPI_Errhandler_free(&handler);
    MPI_Comm_free(&comm);
  }
  check_exchanges(3);
}

static void count_error(MPI_Comm* comm, int* code, ...) { (void)comm, (void)code, ++calls; }

// MPICH 5.0 alone returns MPI_SUCCESS from the call that fails.
CASE(a_failed_constructor_leaves_the_old_communicator_alone) {
  MPI_Comm parent;
  MPI_Comm old;
  MPI_Errhandler handler;
  MPI_Request request;
  int theirs = -1;
  MPI_Comm_dup(WORLD, &parent);
  MPI_Comm_dup(WORLD, &old);
  MPI_Comm_create_errhandler(count_error, &handler);
  MPI_Comm_set_errhandler(parent, handler);
  MPI_Irecv(&theirs, 1, MPI_INT, 1 - rank, 0, old, &request);
  MPI_Comm made = old;
  MPI_Comm_create_group(parent, MPI_GROUP_EMPTY, -77, &made);
  MPI_Send(&rank, 1, MPI_INT, 1 - rank, 0, old);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  CHECK_EQ(theirs, 1 - rank);
  CHECK_EQ(calls, 1);
  calls = 0;
  MPI_Errhandler_free(&handler);
  MPI_Comm_free(&old);
  MPI_Comm_free(&parent);
}

CASE(file_error_handlers_communicate) {
  if (rank == 0) {
    MPI_File file = MPI_FILE_NULL;
    MPI_Errhandler handler;
    MPI_File_create_errhandler(on_file_error, &handler);
    MPI_File_set_errhandler(MPI_FILE_NULL, handler);
    MPI_File_open(MPI_COMM_SELF, "missing", MPI_MODE_RDONLY, MPI_INFO_NULL, &file);
    CHECK(file == MPI_FILE_NULL);
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_RETURN);
    MPI_Errhandler_free(&handler);
  }
  check_exchanges(1);
}

// With its locks on, MPICH 4.0 lets only the query of a generalized request call MPI.
#if defined(MPICH) && MPICH_NUMVERSION < 40100000
static void exchange_if_allowed(void) {}
enum { EXCHANGES_OF_A_REQUEST = 1 };
#else
static void exchange_if_allowed(void) { exchange(); }
enum { EXCHANGES_OF_A_REQUEST = 3 };
#endif

static int query(void* queries, MPI_Status* status) {
  if (++*(int*)queries == 1) exchange();  // MPICH may ask twice.
  MPI_Status_set_cancelled(status, 0);
  return MPI_Status_set_elements(status, MPI_BYTE, 0);
}
static int release(void* state) { return (void)state, exchange_if_allowed(), MPI_SUCCESS; }
static int cancel(void* state, int done) { return (void)state, (void)done, exchange_if_allowed(), MPI_SUCCESS; }

CASE(generalized_request_callbacks_communicate) {
  for (enum Way way = 0; way < WAYS; ++way) {
    note("way %d", way);
    if (rank == 0) {
      MPI_Request request;
      MPI_Status status;
      int queries = 0;
      MPI_Grequest_start(query, release, cancel, &queries, &request);
      MPI_Cancel(&request);
      MPI_Grequest_complete(request);
      complete(way, &request, &status);
    }
    check_exchanges(EXCHANGES_OF_A_REQUEST);
    release_buffers();
  }
}

// As libraries do that keep a private copy of the user's communicator.
static int copy_inner_comm(MPI_Comm comm, int key, void* state, void* in, void* out, int* keep) {
  (void)comm, (void)key, (void)state;
  MPI_Comm* inner = (MPI_Comm*)blank(sizeof(MPI_Comm));
  *(void**)out = inner;
  *keep = 1;
  return MPI_Comm_dup(*(MPI_Comm*)in, inner);
}

static int free_inner_comm(MPI_Comm comm, int key, void* inner, void* state) {
  (void)comm, (void)key, (void)state;
  ring_of_all_sizes(*(MPI_Comm*)inner);
  ++calls;
  return MPI_Comm_free(inner);
}

CASE(attribute_callbacks_make_and_free_communicators) {
  int key;
  MPI_Comm inner, outer, copy;
  MPI_Comm_create_keyval(copy_inner_comm, free_inner_comm, &key, NULL);
  MPI_Comm_dup(WORLD, &inner);
  MPI_Comm_dup(WORLD, &outer);
  MPI_Comm_set_attr(outer, key, &inner);
  MPI_Comm_dup(outer, &copy);
  ring_of_all_sizes(copy);
  MPI_Comm_free(&outer);
  MPI_Comm_free(&copy);
  MPI_Comm_free_keyval(&key);
  CHECK_EQ(calls, 2);
  calls = 0;
}

static int receive_while_copied(MPI_Comm comm, int key, void* state, void* in, void* out, int* keep) {
  (void)comm, (void)key, (void)state, (void)in, (void)out;
  *keep = 0;
  sleep_ms(20);
  ++calls;
  return MPI_Recv(blank(LARGE), LARGE, MPI_BYTE, 1, 9, WORLD, MPI_STATUS_IGNORE);
}

CASE(a_copy_callback_receives_from_a_rank_that_has_its_duplicate) {
  int key;
  MPI_Comm first, second;
  MPI_Request send = MPI_REQUEST_NULL;
  MPI_Datatype spread = every_other_byte(LARGE);
  MPI_Comm_create_keyval(receive_while_copied, MPI_COMM_NULL_DELETE_FN, &key, NULL);
  MPI_Comm_dup(WORLD, &first);
  if (rank == 0) MPI_Comm_set_attr(first, key, NULL);
  if (rank == 1) MPI_Isend(blank(2 * LARGE), 1, spread, 0, 9, WORLD, &send);
  MPI_Comm_dup(first, &second);
  MPI_Wait(&send, MPI_STATUS_IGNORE);
  CHECK_EQ(calls, rank == 0);
  calls = 0;
  MPI_Comm_free(&second);
  MPI_Comm_free(&first);
  MPI_Comm_free_keyval(&key);
  MPI_Type_free(&spread);
}
