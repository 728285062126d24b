subdir('mpi')
subdir('shm')
