! The atmosphere or the ocean, as COMPONENT says. Each step takes in the other's surface, and goes to the servers.
program model
  use coupling
  use omp_lib
  implicit none

  integer, parameter :: me = COMPONENT, other = atmosphere + ocean - me
  double precision, allocatable :: field(:, :, :)
  double precision, allocatable, asynchronous :: surface(:, :), forcing(:, :)
  integer, allocatable, asynchronous :: counts(:), offsets(:)
  integer :: mine(2), ring, south, north, step, request, i, j, k
  double precision :: nothing(1)

  call join(me)
  call MPI_Win_create(nothing, 0_MPI_ADDRESS_KIND, 8, MPI_INFO_NULL, merged, window, ierr)
  call MPI_Cart_create(own_comm, 1, [ranks_of(me)], [.true.], .false., ring, ierr)
  call MPI_Cart_shift(ring, 0, 1, south, north, ierr)
  mine = band(me, own_rank)
  allocate (field(nx, mine(1) - 1:mine(2) + 1, levels), surface(nx, mine(1):mine(2)), forcing(nx, mine(1):mine(2)))
  do concurrent(i=1:nx, j=mine(1):mine(2), k=1:levels)
    field(i, j, k) = mod(i*j + 7*k + 100*me, 1009)
  end do
  call plan_coupling()

  do step = 1, steps
    ! The exchange is under way while this rank waits for locks, and in the intercommunicator.
    surface(:, :) = field(:, mine(1):mine(2), 1)
    call MPI_Ialltoallv(surface, counts, offsets, MPI_DOUBLE_PRECISION, forcing, counts, offsets, &
                        MPI_DOUBLE_PRECISION, side_comm, request, ierr)
    call write_out()
    call MPI_Wait(request, MPI_STATUS_IGNORE, ierr)

    !$omp parallel do num_threads(2) schedule(static)
    do k = 1, levels
      call advance(k)
    end do
  end do

  call MPI_Comm_free(ring, ierr)
  call leave()

contains

  subroutine plan_coupling()
    integer :: rank, first, rows(2)
    allocate (counts(0:ranks_of(me) + ranks_of(other) - 1), offsets(0:ranks_of(me) + ranks_of(other) - 1), source=0)
    first = merge(0, ranks_of(atmosphere), other == atmosphere)
    do rank = 0, ranks_of(other) - 1
      rows = overlap(mine, band(other, rank))
      counts(first + rank) = nx*rows_in(rows)
      if (rows_in(rows) > 0) offsets(first + rank) = nx*(rows(1) - mine(1))
    end do
  end subroutine

  ! Each thread exchanges the halos of its own levels.
  subroutine advance(k)
    integer, intent(in) :: k
    integer :: error
    call check(omp_get_num_threads() == 2, "a rank has two threads")
    call MPI_Sendrecv(field(1, mine(2), k), nx, MPI_DOUBLE_PRECISION, north, k, field(1, mine(1) - 1, k), nx, &
                      MPI_DOUBLE_PRECISION, south, k, ring, MPI_STATUS_IGNORE, error)
    call MPI_Sendrecv(field(1, mine(1), k), nx, MPI_DOUBLE_PRECISION, south, levels + k, field(1, mine(2) + 1, k), nx, &
                      MPI_DOUBLE_PRECISION, north, levels + k, ring, MPI_STATUS_IGNORE, error)
    field(:, mine(1):mine(2), k) = mod(3*field(:, mine(1) - 1:mine(2) - 1, k) + field(:, mine(1) + 1:mine(2) + 1, k) &
                                       + k*forcing, 1009d0)
  end subroutine

  subroutine write_out()
    integer :: rank, theirs(2), rows(2), here, there
    integer(MPI_ADDRESS_KIND) :: place
    double precision :: total

    do rank = 0, ranks_of(server) - 1
      theirs = band(server, rank)
      rows = overlap(mine, theirs)
      if (rows_in(rows) > 0) then
        here = type_of_rows(rows, mine + [-1, 1], levels)
        there = type_of_rows(rows, theirs, levels)
        place = (2*(step - 1) + me - 1)*nx*rows_in(theirs)*levels
        call MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, window, ierr)
        call MPI_Put(field, 1, here, rank, place, 1, there, window, ierr)
        call MPI_Win_unlock(rank, window, ierr)
        call MPI_Type_free(here, ierr)
        call MPI_Type_free(there, ierr)
      end if
      call MPI_Send(rows_in(rows), 1, MPI_INTEGER, rank, step, bridge, ierr)
    end do

    total = sum(field(:, mine(1):mine(2), :))
    call MPI_Allreduce(MPI_IN_PLACE, total, 1, MPI_DOUBLE_PRECISION, MPI_SUM, own_comm, ierr)
    if (own_rank /= 0) total = 0
    call MPI_Reduce(total, nothing, 1, MPI_DOUBLE_PRECISION, MPI_SUM, 0, bridge, ierr)
  end subroutine
end program
