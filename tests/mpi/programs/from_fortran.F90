! One program for all three bindings: -DMPIF_H, -DUSE_MPI or -DUSE_MPI_F08. Two ranks.
#ifdef USE_MPI_F08
#define HANDLE(kind) type(kind)
#define STATUS(name) type(MPI_Status) :: name
#define STATUSES(name, n) type(MPI_Status) :: name(n)
#define SOURCE_OF(status) status%MPI_SOURCE
#define TAG_OF(status) status%MPI_TAG
#define TAG_AT(statuses, i) statuses(i)%MPI_TAG
#else
#define HANDLE(kind) integer
#define STATUS(name) integer :: name(MPI_STATUS_SIZE)
#define STATUSES(name, n) integer :: name(MPI_STATUS_SIZE, n)
#define SOURCE_OF(status) status(MPI_SOURCE)
#define TAG_OF(status) status(MPI_TAG)
#define TAG_AT(statuses, i) statuses(MPI_TAG, i)
#endif

program from_fortran
#if defined(USE_MPI_F08)
  use mpi_f08
#elif defined(USE_MPI)
  use mpi
#endif
  implicit none
#ifdef MPIF_H
  include 'mpif.h'
#endif
  integer, parameter :: n = 50000
  integer :: rank, peer, e

  call MPI_Init(e)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, e)
  peer = 1 - rank
  call mixed_requests
  call persistent_requests
  call matched_probes
  call cancelled_and_freed_requests
  call buffered_sends
  call fortran_types
  call bottom
  call in_place
  call collectives_with_lists
  call copied_communicators
  call failed_constructor
  call truncation
  call MPI_Finalize(e)
  if (rank == 0) print '(a)', 'done'

contains

  subroutine check(holds, what)
    logical, intent(in) :: holds
    character(*), intent(in) :: what
    if (.not. holds) error stop 'FAILED '//what
  end subroutine

  subroutine mixed_requests
    integer, asynchronous :: outgoing(n), incoming(n)
    integer :: i, which, count, first
    HANDLE(MPI_Request) :: requests(4)
    STATUS(status)
    outgoing = [(i + rank, i = 1, n)]
    ! MPICH 4.0's mpi_f08 counts from 0.
    call MPI_Isend(outgoing, 0, MPI_INTEGER, MPI_PROC_NULL, 0, MPI_COMM_WORLD, requests(1), e)
    call MPI_Waitany(1, requests, first, status, e)
    call MPI_Irecv(incoming, n, MPI_INTEGER, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, requests(2), e)
    call MPI_Ibarrier(MPI_COMM_WORLD, requests(3), e)
    call MPI_Issend(outgoing, n, MPI_INTEGER, peer, 7, MPI_COMM_WORLD, requests(4), e)
    do i = 1, 3
      call MPI_Waitany(4, requests, which, status, e)
      which = which + 1 - first
      call check(requests(which) == MPI_REQUEST_NULL, 'MPI_Waitany frees the request')
      if (which /= 2) cycle
      call MPI_Get_count(status, MPI_INTEGER, count, e)
      call check(SOURCE_OF(status) == peer .and. TAG_OF(status) == 7 .and. count == n, 'the status of a receive')
    end do
    call MPI_Waitany(4, requests, which, status, e)
    ! MPICH 4.0's binding adds 1 even to MPI_UNDEFINED.
    call check(any(which == MPI_UNDEFINED + [0, 1]) .and. all(incoming == outgoing - rank + peer), 'mixed requests')
  end subroutine

  subroutine persistent_requests
    integer, asynchronous :: outgoing(n), incoming(n)
    integer :: way, i, left, count, indices(2)
    logical :: done
    HANDLE(MPI_Request) :: requests(2), originals(2)
    STATUSES(statuses, 2)
    call MPI_Recv_init(incoming, n, MPI_INTEGER, peer, 3, MPI_COMM_WORLD, requests(1), e)
    call MPI_Send_init(outgoing, n, MPI_INTEGER, peer, 3, MPI_COMM_WORLD, requests(2), e)
    originals = requests
    do way = 1, 8
      outgoing = way + rank
      if (way > 4) call MPI_Startall(2, requests, e)
      do i = 1, merge(2, 0, way <= 4)
        call MPI_Start(requests(i), e)
      end do
      left = 2
      do while (left > 0)
        done = .true.
        count = 1
        if (way == 1) call MPI_Wait(requests(left), MPI_STATUS_IGNORE, e)
        if (way == 2) call MPI_Test(requests(left), done, MPI_STATUS_IGNORE, e)
        if (way == 3) call MPI_Waitany(2, requests, i, MPI_STATUS_IGNORE, e)
        if (way == 4) call MPI_Testany(2, requests, i, done, MPI_STATUS_IGNORE, e)
        if (way == 5) call MPI_Waitsome(2, requests, count, indices, statuses, e)
        if (way == 6) call MPI_Testsome(2, requests, count, indices, statuses, e)
        if (way == 7) call MPI_Waitall(2, requests, statuses, e)
        if (way == 8) call MPI_Testall(2, requests, done, statuses, e)
        if (done) left = left - merge(2, count, way >= 7)
      end do
      if (way >= 7) call check(TAG_AT(statuses, 1) == 3, 'the status of a persistent receive')
      call check(all(incoming == way + peer), 'persistent requests')
      call check(requests(1) == originals(1) .and. requests(2) == originals(2), 'persistent handles survive a wait')
    end do
    do i = 1, 2
      call MPI_Request_free(requests(i), e)
      call check(requests(i) == MPI_REQUEST_NULL, 'MPI_Request_free')
    end do
  end subroutine

  subroutine matched_probes
    integer, asynchronous :: outgoing(n), incoming(n)
    logical :: found
    HANDLE(MPI_Request) :: requests(3)
    HANDLE(MPI_Message) :: first, second
    STATUS(status)
    outgoing = rank
    call MPI_Isend(outgoing, 1, MPI_INTEGER, peer, 1, MPI_COMM_WORLD, requests(1), e)
    call MPI_Isend(outgoing, n, MPI_INTEGER, peer, 2, MPI_COMM_WORLD, requests(2), e)
    call MPI_Mprobe(peer, MPI_ANY_TAG, MPI_COMM_WORLD, first, status, e)
    found = .false.
    do while (.not. found)
      call MPI_Improbe(peer, MPI_ANY_TAG, MPI_COMM_WORLD, found, second, status, e)
    end do
    call MPI_Mrecv(incoming, n, MPI_INTEGER, first, status, e)
    call check(TAG_OF(status) == 1 .and. first == MPI_MESSAGE_NULL, 'MPI_Mrecv')
    call MPI_Imrecv(incoming, n, MPI_INTEGER, second, requests(3), e)
    call MPI_Waitall(3, requests, MPI_STATUSES_IGNORE, e)
    call check(all(incoming == peer) .and. second == MPI_MESSAGE_NULL, 'MPI_Imrecv')
    call MPI_Mprobe(MPI_PROC_NULL, 0, MPI_COMM_WORLD, first, status, e)
    call check(first == MPI_MESSAGE_NO_PROC, 'a matched probe of no process')
    call MPI_Mrecv(incoming, n, MPI_INTEGER, first, status, e)
    call check(SOURCE_OF(status) == MPI_PROC_NULL, 'a matched receive from no process')
  end subroutine

  subroutine cancelled_and_freed_requests
    integer, asynchronous :: incoming(1)
    integer, save :: outgoing(1) = 5
    logical :: cancelled
    HANDLE(MPI_Request) :: request
    STATUS(status)
    call MPI_Irecv(incoming, 1, MPI_INTEGER, peer, 99, MPI_COMM_WORLD, request, e)
    call MPI_Cancel(request, e)
    call MPI_Wait(request, status, e)
    call MPI_Test_cancelled(status, cancelled, e)
    call check(cancelled, 'MPI_Cancel')
    call MPI_Isend(outgoing, 1, MPI_INTEGER, peer, 0, MPI_COMM_WORLD, request, e)
    call MPI_Request_free(request, e)
    call MPI_Recv(incoming, 1, MPI_INTEGER, peer, 0, MPI_COMM_WORLD, status, e)
    call check(incoming(1) == 5, 'a freed send')
  end subroutine

  ! The buffer stays attached until MPI_Finalize.
  subroutine buffered_sends
    integer, save :: room(2*n)
    integer :: values(n)
    values = rank
    call MPI_Buffer_attach(room, 8*n, e)
    call MPI_Bsend(values, n, MPI_INTEGER, peer, 0, MPI_COMM_WORLD, e)
    call MPI_Recv(values, n, MPI_INTEGER, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, e)
    call check(all(values == peer), 'MPI_Bsend')
  end subroutine

#define SWAP(values, count, type) \
  call MPI_Sendrecv_replace(values, count, type, peer, 0, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, e)

  subroutine fortran_types
    integer, parameter :: wide = selected_real_kind(12)
    complex(kind(1d0)) :: waves(3)
    real(wide) :: reals(4), grid(4, 5)
    logical :: flags(3)
    character(5) :: word
    HANDLE(MPI_Datatype) :: chosen, row
    waves = cmplx(rank, 2, kind(1d0))
    SWAP(waves, 3, MPI_DOUBLE_COMPLEX)
    call check(all(nint(real(waves)) == peer .and. nint(aimag(waves)) == 2), 'MPI_DOUBLE_COMPLEX')
    flags = rank == 0
    SWAP(flags, 3, MPI_LOGICAL)
    call check(all(flags .eqv. peer == 0), 'MPI_LOGICAL')
    word = merge('first', 'other', rank == 0)
    SWAP(word, 5, MPI_CHARACTER)
    call check(word == merge('first', 'other', peer == 0), 'MPI_CHARACTER')
    reals = rank
    SWAP(reals, 2, MPI_2DOUBLE_PRECISION)
    call check(all(nint(reals) == peer), 'MPI_2DOUBLE_PRECISION')
    call MPI_Type_create_f90_real(12, MPI_UNDEFINED, chosen, e)
    SWAP(reals, 4, chosen)
    call check(all(nint(reals) == rank), 'MPI_Type_create_f90_real')
    grid = rank
    call MPI_Type_vector(5, 1, 4, chosen, row, e)
    call MPI_Type_commit(row, e)
    SWAP(grid, 1, row)
    call MPI_Type_free(row, e)
    call check(all(nint(grid(1, :)) == peer) .and. all(nint(grid(2:, :)) == rank), 'a row of a matrix')
  end subroutine

  subroutine bottom
    integer, volatile :: counts(3)
    double precision, volatile :: values(n)
    integer(MPI_ADDRESS_KIND) :: addresses(2)
    HANDLE(MPI_Datatype) :: both
    counts = rank
    values = rank
    call MPI_Get_address(counts, addresses(1), e)
    call MPI_Get_address(values, addresses(2), e)
    call MPI_Type_create_struct(2, [3, n], addresses, [MPI_INTEGER, MPI_DOUBLE_PRECISION], both, e)
    call MPI_Type_commit(both, e)
    if (rank == 0) call MPI_Send(MPI_BOTTOM, 1, both, 1, 0, MPI_COMM_WORLD, e)
    if (rank == 1) call MPI_Recv(MPI_BOTTOM, 1, both, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, e)
    call MPI_Type_free(both, e)
    call check(all(counts == 0) .and. all(nint(values) == 0), 'MPI_BOTTOM')
  end subroutine

  subroutine in_place
    double precision :: sums(n)
    integer :: gathered(2)
    sums = rank + 1
    call MPI_Allreduce(MPI_IN_PLACE, sums, n, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD, e)
    gathered(rank + 1) = 10 + rank
    call MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, gathered, 1, MPI_INTEGER, MPI_COMM_WORLD, e)
    call check(all(nint(sums) == 3) .and. all(gathered == [10, 11]), 'MPI_IN_PLACE')
  end subroutine

  ! Open MPI 5's binding stores its copies of the lists in these requests, which later serve for messages.
  subroutine collectives_with_lists
    integer, asynchronous :: outgoing(2), incoming(2, 3), ones(2), places(2), offsets(2)
    HANDLE(MPI_Datatype), asynchronous :: types(2)
    HANDLE(MPI_Request) :: requests(3)
    HANDLE(MPI_Comm) :: ring
    outgoing = rank
    ones = 1
    places = [0, 1]
    offsets = 4*places
    types = MPI_INTEGER
    call MPI_Cart_create(MPI_COMM_WORLD, 1, [2], [.true.], .false., ring, e)
    call MPI_Ialltoallw(outgoing, ones, offsets, types, incoming(:, 1), ones, offsets, types, ring, requests(1), e)
    call MPI_Ineighbor_allgatherv(outgoing, 1, MPI_INTEGER, incoming(:, 2), ones, places, MPI_INTEGER, ring, &
                                  requests(2), e)
    call MPI_Ialltoallv(outgoing, ones, places, MPI_INTEGER, incoming(:, 3), ones, places, MPI_INTEGER, ring, &
                        requests(3), e)
    call MPI_Waitall(3, requests, MPI_STATUSES_IGNORE, e)
    call MPI_Comm_free(ring, e)
    call check(all(reshape(incoming, [6]) == [0, 1, peer, peer, 0, 1]), 'collectives with lists')
    call cancelled_and_freed_requests
    call persistent_requests
  end subroutine

  subroutine copied_communicators
    integer :: values(1)
    HANDLE(MPI_Comm) :: copy
    HANDLE(MPI_Request) :: request
    call MPI_Comm_idup(MPI_COMM_WORLD, copy, request, e)
    call MPI_Wait(request, MPI_STATUS_IGNORE, e)
    values = rank
    call MPI_Sendrecv_replace(values, 1, MPI_INTEGER, peer, 0, peer, 0, copy, MPI_STATUS_IGNORE, e)
    call MPI_Comm_free(copy, e)
    call check(values(1) == peer, 'MPI_Comm_idup')
  end subroutine

  subroutine failed_constructor
#ifdef USE_MPI_F08
    procedure(MPI_Comm_errhandler_function) :: on_error
#else
    external on_error
#endif
    integer :: errors, mine(1)
    common /handled/ errors
    integer, asynchronous :: theirs(1)
    HANDLE(MPI_Comm) :: old, made
    HANDLE(MPI_Errhandler) :: handler
    HANDLE(MPI_Request) :: request
    errors = 0
    mine = rank
    call MPI_Comm_dup(MPI_COMM_WORLD, old, e)
    call MPI_Comm_create_errhandler(on_error, handler, e)
    call MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler, e)
    call MPI_Errhandler_free(handler, e)
    call MPI_Irecv(theirs, 1, MPI_INTEGER, peer, 0, old, request, e)
    made = old
    call MPI_Comm_create(MPI_COMM_WORLD, MPI_GROUP_NULL, made, e)
    call MPI_Send(mine, 1, MPI_INTEGER, peer, 0, old, e)
    call MPI_Wait(request, MPI_STATUS_IGNORE, e)
    call MPI_Comm_free(old, e)
    call MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL, e)
    call check(errors == 1 .and. theirs(1) == peer, 'a failed constructor')
  end subroutine

  subroutine truncation
    integer :: values(2), code, error_class
    values = rank
    call MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN, e)
    if (rank == 0) call MPI_Send(values, 2, MPI_INTEGER, 1, 0, MPI_COMM_WORLD, e)
    if (rank == 0) return
    call MPI_Recv(values, 1, MPI_INTEGER, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, code)
    call MPI_Error_class(code, error_class, e)
    call check(error_class == MPI_ERR_TRUNCATE .and. values(2) == 1, 'truncation')
  end subroutine

end program

! It calls MPI, which it could not under MPICH's lock.
subroutine on_error(comm, code)
#ifdef USE_MPI_F08
  use mpi_f08
#endif
  implicit none
  HANDLE(MPI_Comm) :: comm, copy
  integer :: code, errors, e
  common /handled/ errors
  if (code /= 0) errors = errors + 1
  call MPI_Comm_dup(comm, copy, e)
  call MPI_Comm_free(copy, e)
end subroutine
