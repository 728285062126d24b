! What summands.c does, through the module; and reductions with Fortran's own types, operations and MPI_IN_PLACE.
program summands
  use, intrinsic :: iso_fortran_env, only: int64, real64
  use mpi
  use fairlead
  implicit none
  integer :: rank, ranks, error

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, error)
  call print_sums()
  call reduce()
  call MPI_Finalize(error)
  if (rank == 0) print '(a)', 'done'

contains

  subroutine print_sums()
    real(real64), allocatable :: values(:), grid(:, :)
    real(real64) :: total, again
    integer(int64) :: count
    integer :: file, status, own

    open (newunit=file, file='lists', access='stream', action='read')
    do
      read (file, iostat=status) count
      if (status /= 0) exit
      allocate (values(count))
      read (file) values
      own = size(values(rank + 1::ranks))
      grid = reshape(values(rank + 1::ranks), [1, own])
      error = -1
      call fairlead_sum(values(rank + 1::ranks), own, total, MPI_COMM_WORLD, error)
      call fairlead_sum(grid, own, again, MPI_COMM_WORLD)
      if (error /= MPI_SUCCESS .or. transfer(total, count) /= transfer(again, count)) error stop 'fairlead_sum'
      if (rank == 0) print '(a, z16.16)', 'sum ', transfer(total, count)
      deallocate (values)
    end do
    close (file)
  end subroutine print_sums

  subroutine reduce()
    external :: keep_left
    integer :: op, request
    integer, volatile :: first  ! MPICH 4.0's MPI_F_sync_reg crashes.
    logical :: any_is_last

    any_is_last = rank == ranks - 1
    call MPI_Allreduce(MPI_IN_PLACE, any_is_last, 1, MPI_LOGICAL, MPI_LOR, MPI_COMM_WORLD, error)
    if (.not. any_is_last) error stop 'MPI_LOR'

    first = rank + 10
    call MPI_Op_create(keep_left, .false., op, error)
    call MPI_Iallreduce(MPI_IN_PLACE, first, 1, MPI_INTEGER, op, MPI_COMM_WORLD, request, error)
    call MPI_Op_free(op, error)
    call MPI_Wait(request, MPI_STATUS_IGNORE, error)
    if (first /= 10) error stop 'a user operation'
  end subroutine reduce
end program summands

subroutine keep_left(left, right, count, datatype)
  use mpi
  implicit none
  integer :: count, datatype, left(count), right(count)

  if (datatype /= MPI_INTEGER) error stop 'the function was not given a Fortran handle'
  right = left
end subroutine keep_left
