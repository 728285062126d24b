cmake_minimum_required(VERSION 3.16)
project(harmonic C)

find_package(MPI REQUIRED)
find_package(Fairlead 0.1 REQUIRED)

add_executable(harmonic harmonic.c)
target_link_libraries(harmonic PRIVATE MPI::MPI_C Fairlead::fairlead)
