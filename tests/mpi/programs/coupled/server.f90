! The output server. The models put their fields into its window and tell it so; it writes them to history.dat.
program output_server
  use coupling
  implicit none

  double precision, allocatable, asynchronous :: inbox(:, :, :, :)
  double precision, allocatable :: fields(:, :, :), reread(:, :, :, :)
  integer :: mine(2), file, view, step

  call join(server)
  mine = band(server, own_rank)
  allocate (inbox(nx, rows_in(mine), 2*levels, steps), source=-1d0)
  call MPI_Win_create(inbox, 8*size(inbox, kind=MPI_ADDRESS_KIND), 8, MPI_INFO_NULL, merged, window, ierr)
  call MPI_File_open(own_comm, "history.dat", MPI_MODE_CREATE + MPI_MODE_RDWR, MPI_INFO_NULL, file, ierr)
  call check(ierr == MPI_SUCCESS, "the file opens")
  view = type_of_rows(mine, [1, ny], 2*levels)
  call MPI_File_set_view(file, 0_MPI_OFFSET_KIND, MPI_DOUBLE_PRECISION, view, "native", MPI_INFO_NULL, ierr)

  do step = 1, steps
    call await_models()
    call MPI_Win_lock(MPI_LOCK_SHARED, own_rank, 0, window, ierr)
    fields = inbox(:, :, :, step)
    call MPI_Win_unlock(own_rank, window, ierr)
    call check_total()
    call MPI_File_write_all(file, fields, size(fields), MPI_DOUBLE_PRECISION, MPI_STATUS_IGNORE, ierr)
    call check(ierr == MPI_SUCCESS, "the write succeeds")
  end do

  allocate (reread, mold=inbox)
  call MPI_File_sync(file, ierr)
  call MPI_File_read_at_all(file, 0_MPI_OFFSET_KIND, reread, size(reread), MPI_DOUBLE_PRECISION, MPI_STATUS_IGNORE, ierr)
  call check(all(reread == inbox), "the file holds what was written")
  call MPI_File_close(file, ierr)
  call MPI_Type_free(view, ierr)
  call leave()
  if (own_rank == 0) print '(a)', "done"

contains

  subroutine await_models()
    integer :: senders, heard, rows, all_rows, status(MPI_STATUS_SIZE)
    logical :: has_come

    call MPI_Comm_remote_size(bridge, senders, ierr)
    heard = 0
    all_rows = 0
    do while (heard < senders)
      call MPI_Iprobe(MPI_ANY_SOURCE, step, bridge, has_come, status, ierr)
      if (.not. has_come) cycle
      call MPI_Recv(rows, 1, MPI_INTEGER, status(MPI_SOURCE), step, bridge, MPI_STATUS_IGNORE, ierr)
      heard = heard + 1
      all_rows = all_rows + rows
    end do
    call check(all_rows == 2*rows_in(mine), "both models sent every row")
  end subroutine

  subroutine check_total()
    double precision :: told, found, nothing

    call MPI_Reduce(nothing, told, 1, MPI_DOUBLE_PRECISION, MPI_SUM, merge(MPI_ROOT, MPI_PROC_NULL, own_rank == 0), &
                    bridge, ierr)
    call MPI_Reduce(sum(fields), found, 1, MPI_DOUBLE_PRECISION, MPI_SUM, 0, own_comm, ierr)
    if (own_rank == 0) call check(told == found, "the models' totals are those of the fields that came")
  end subroutine
end program
