if mpicc.found()
  executable('routes', 'routes.cpp', dependencies: own_job_dep)
endif

# Plain MPI programs, built as the tests' are. docs/performance.md says how to run them.
if is_variable('host_mpi_dep') and not get_option('benchmarks').disabled()
  executable('allreduce_bench', 'allreduce_bench.c', dependencies: host_mpi_dep)
  executable('overlap', 'overlap.c', dependencies: host_mpi_dep)
  executable('neighbours', 'neighbours.c', dependencies: host_mpi_dep)
  executable('posted', 'posted.c', dependencies: host_mpi_dep)
  executable('yardstick', 'yardstick.c', dependencies: host_mpi_dep)
  executable('summands_bench', 'summands_bench.c', link_with: libfairlead,
             dependencies: [host_mpi_dep, public_dep, cpp.find_library('m')])
endif

if cuda_headers_dep.found() and not get_option('benchmarks').disabled()
  subdir('gpu')
endif

benchmark_dep = dependency('benchmark', include_type: 'system', required: get_option('benchmarks'))
if not benchmark_dep.found()
  subdir_done()
endif

parts = executable('parts', 'parts/datatypes.cpp', 'parts/engine.cpp',
  is_variable('fakes') ? 'parts/idle_peers.cpp' : [],
  include_directories: include_directories('../backends', '../tests'),
  link_with: get_variable('fakes', []),
  dependencies: [core_dep, benchmark_dep],
)
benchmark('parts', parts, timeout: 300)
