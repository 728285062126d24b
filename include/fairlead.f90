! What Fairlead offers beyond MPI; fairlead.h describes it. The module holds only interfaces, so with a compiler other
! than the MPI's own it is enough to compile this file.
module fairlead
  implicit none
  private
  public :: fairlead_sum

  interface
    ! `values` may be an array of any rank. With mpi_f08, pass comm%MPI_VAL.
    subroutine fairlead_sum(values, count, total, comm, ierror) bind(C, name="fairlead_sum_f")
      use, intrinsic :: iso_c_binding, only: c_double, c_int
      real(c_double), intent(in) :: values(*)
      integer(c_int), intent(in) :: count
      real(c_double), intent(out) :: total
      integer(c_int), intent(in) :: comm
      integer(c_int), intent(out), optional :: ierror
    end subroutine fairlead_sum
  end interface
end module fairlead
