headers_dep = declare_dependency(
  include_directories: include_directories('.'),
  dependencies: [public_dep, boost_dep, dl_dep, threads_dep],
)

# A folder uses only those before it. The core needs no MPI.
core_sources = []
subdir('base')
subdir('topology')
subdir('transport')
subdir('datatype')
subdir('select')
subdir('engine')
subdir('collective')
core_dep = declare_dependency(
  link_with: static_library('fairlead-core', core_sources, dependencies: headers_dep, pic: true,
                            cpp_pch: '../pch/standard.h'),
  dependencies: headers_dep,
)

mpicc = find_program(get_option('mpicc'), required: get_option('mpi'))
mpis = []
if mpicc.found()
  subdir('host/find')
  subdir('host')
  subdir('interpose')
endif
