! What the executables of a coupled model share. Its fields hold small whole numbers, so every result is exact.
module coupling
  use mpi
  implicit none

  integer, parameter :: nx = 96, ny = 37, levels = 4, steps = 6
  integer, parameter :: atmosphere = 1, ocean = 2, server = 3

  integer :: own_comm     ! This executable's ranks.
  integer :: side_comm    ! Both models, or the servers.
  integer :: bridge       ! The intercommunicator between the two sides.
  integer :: merged       ! The bridge as one group, servers first.
  integer :: window       ! The servers' memory.
  integer :: ranks_of(3), own_rank, ierr

contains

  subroutine join(component)
    integer, intent(in) :: component
    integer :: provided, world_rank, world_size, other_leader, which
    integer, allocatable :: components(:)

    call MPI_Init_thread(MPI_THREAD_MULTIPLE, provided, ierr)
    call check(provided == MPI_THREAD_MULTIPLE, "threads may call MPI")
    call MPI_Comm_rank(MPI_COMM_WORLD, world_rank, ierr)
    call MPI_Comm_size(MPI_COMM_WORLD, world_size, ierr)
    allocate (components(world_size))
    call MPI_Allgather(component, 1, MPI_INTEGER, components, 1, MPI_INTEGER, MPI_COMM_WORLD, ierr)
    ranks_of = [(count(components == which), which=1, 3)]
    call check(all(ranks_of > 0), "all three executables are in the job")

    call MPI_Comm_split(MPI_COMM_WORLD, component, world_rank, own_comm, ierr)
    call MPI_Comm_rank(own_comm, own_rank, ierr)
    call MPI_Comm_split(MPI_COMM_WORLD, merge(1, 0, component == server), component, side_comm, ierr)
    other_leader = findloc(components, merge(atmosphere, server, component == server), 1) - 1
    call MPI_Intercomm_create(side_comm, 0, MPI_COMM_WORLD, other_leader, 99, bridge, ierr)
    call MPI_Intercomm_merge(bridge, component /= server, merged, ierr)
  end subroutine

  subroutine leave()
    call MPI_Win_free(window, ierr)
    call MPI_Comm_free(merged, ierr)
    call MPI_Comm_free(bridge, ierr)
    call MPI_Comm_free(side_comm, ierr)
    call MPI_Comm_free(own_comm, ierr)
    call MPI_Finalize(ierr)
  end subroutine

  ! Each executable cuts the globe into bands of rows, its own way. These are the first and last row of one.
  function band(component, rank)
    integer, intent(in) :: component, rank
    integer :: band(2)
    band = [rank*ny/ranks_of(component) + 1, (rank + 1)*ny/ranks_of(component)]
  end function

  function overlap(one, other)
    integer, intent(in) :: one(2), other(2)
    integer :: overlap(2)
    overlap = [max(one(1), other(1)), min(one(2), other(2))]
  end function

  integer function rows_in(rows)
    integer, intent(in) :: rows(2)
    rows_in = max(0, rows(2) - rows(1) + 1)
  end function

  ! The datatype of some rows of an array that has the rows `held`, in each of its planes.
  integer function type_of_rows(rows, held, planes) result(made)
    integer, intent(in) :: rows(2), held(2), planes
    call MPI_Type_create_subarray(3, [nx, rows_in(held), planes], [nx, rows_in(rows), planes], &
                                  [0, rows(1) - held(1), 0], MPI_ORDER_FORTRAN, MPI_DOUBLE_PRECISION, made, ierr)
    call MPI_Type_commit(made, ierr)
  end function

  subroutine check(holds, what)
    logical, intent(in) :: holds
    character(*), intent(in) :: what
    if (holds) return
    write (0, *) "it is not so that ", what
    call MPI_Abort(MPI_COMM_WORLD, 1, ierr)
  end subroutine
end module
