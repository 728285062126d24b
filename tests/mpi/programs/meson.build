# Plain MPI programs, linked to the host alone. The tests in the folder above start them.
mpi_programs = [
  'address_space',
  'alltoall',
  'bad_arguments',
  'buffering',
  'callbacks',
  'cancel',
  'churn',
  'communicators',
  'datatypes',
  'dying_peer',
  'file_io',
  'finalize',
  'flood',
  'huge',
  'lifetimes',
  'link_flap',
  'matching',
  'mistakes',
  'mpi_4',
  'observed',
  'outage',
  'pool',
  'progress',
  'random_traffic',
  'refused_reads',
  'requests',
  'ring',
  'segments',
  'send_modes',
  'single_thread',
  'slow_memory',
  'soak',
  'spawn',
  'threads',
  'truncation',
  'until_told',
  'user_operations',
]

collective_sources = []
foreach name : ['blocks', 'draws', 'elements', 'errors', 'movements', 'reductions', 'sums']
  collective_sources += 'collectives' / name + '.c'
endforeach
# Goes before a command that writes Fortran modules to its target's own folder.
making_folder = ['sh', '-c', 'mkdir -p "$0" && exec "$@"', '@PRIVATE_DIR@']
light = {'override_options': ['optimization=1']}

# Each is built for every MPI: as NAME for the default one, and for another as NAME-mpich4, say.
listed_mpis = []
foreach mpi : mpis
  suffix = mpi['suffix']
  host = mpi['dependency']
  library = libfairlead_of_abi[mpi['abi']]
  listed_mpis += '\t'.join([mpi['name'], mpi['abi'], library.full_path(), mpi['wrapper']])

  harness = static_library('harness' + suffix, 'harness.c', 'helpers.c', 'memories.c', dependencies: host)
  foreach name : mpi_programs
    executable(name + suffix, name + '.c', link_with: harness, dependencies: host, export_dynamic: true, kwargs: light)
  endforeach
  executable('all_collectives' + suffix, collective_sources, link_with: harness, dependencies: host, kwargs: light)
  executable('device_buffers' + suffix, 'devices/collectives.c', 'devices/messages.c', 'devices/mpi_4.c',
             'devices/others.c', 'devices/twice.c', link_with: harness, dependencies: host, kwargs: light)
  # The callers of fairlead.h link the library too.
  executable('summands' + suffix, 'summands.c', link_with: [harness, library], dependencies: [host, public_dep],
             kwargs: light)
  if cuda_headers_dep.found()
    executable('gpu_routes' + suffix, 'gpu_routes.c', link_with: [harness, cuda_stand_in],
               include_directories: include_directories('../..'), dependencies: [host, cuda_headers_dep], kwargs: light)
  endif
  executable('from_cxx' + suffix, 'from_cxx.cpp', dependencies: host, override_options: test_options)
  # This one calls the library's decoder of datatypes directly.
  executable('layouts' + suffix, 'layouts.cpp', include_directories: include_directories('../..'),
             dependencies: [host, host_deps[mpi['abi']]], kwargs: light)
  foreach name : ['climate', 'md']
    executable(name + suffix, objects: models[name + suffix].extract_all_objects(recursive: false), dependencies: host)
  endforeach
  shared_module('aware_host' + suffix, 'devices/aware_host.c', dependencies: host)
  shared_module('profiler' + suffix, 'profiler.c', dependencies: host)

  # A test whose program is missing is skipped.
  fortran = mpi['fortran']
  fortran_libraries = mpi['fortran_libraries']
  foreach binding : mpi['fortran_bindings']
    # mpif.h declares no interfaces, so gfortran has to be told that buffers of any type are meant.
    flags = ['-D' + binding.to_upper(), '-fallow-argument-mismatch', '-w']
    custom_target(input: 'from_fortran.F90', output: 'from_fortran_' + binding + suffix, build_by_default: true,
                  command: [fortran, flags, '-frecursive', '@INPUT@', '-o', '@OUTPUT@', fortran_libraries])
    if binding != 'mpif_h'
      custom_target(input: ['devices/from_fortran.F90', harness], output: 'devices_from_fortran_' + binding + suffix,
                    build_by_default: true, command: [fortran, flags, '@INPUT@', '-o', '@OUTPUT@', fortran_libraries])
    endif
  endforeach
  if 'use_mpi' in mpi['fortran_bindings']
    custom_target(input: [meson.project_source_root() / 'include/fairlead.f90', 'summands.f90', library],
                  output: 'summands_in_fortran' + suffix, build_by_default: true,
                  command: [making_folder, fortran, '-J', '@PRIVATE_DIR@', '@INPUT@', '-o', '@OUTPUT@',
                            fortran_libraries, '-Wl,--allow-shlib-undefined'])  # Its linker may lack libstdc++.
    foreach name, source : {'atmosphere': 'model.F90', 'ocean': 'model.F90', 'server': 'server.f90'}
      custom_target(input: ['coupled/coupling.f90', 'coupled' / source], output: 'fortran_' + name + suffix,
                    build_by_default: true,
                    command: [making_folder, fortran, '-J', '@PRIVATE_DIR@', '-fopenmp', '-DCOMPONENT=' + name,
                              '-fallow-argument-mismatch', '-w', '@INPUT@', '-o', '@OUTPUT@', fortran_libraries])
    endforeach
  endif
endforeach
configure_file(input: 'mpis.txt.in', output: 'mpis.txt', configuration: {'mpis': '\n'.join(listed_mpis)})
shared_module('mpich_options', 'mpich_options.c', c_args: '-D_GNU_SOURCE', dependencies: dl_dep)
