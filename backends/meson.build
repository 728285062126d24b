subdir('mpi')
