cli11_dep = dependency('CLI11', include_type: 'system', required: get_option('command'))
command_json_dep = dependency('nlohmann_json', include_type: 'system', required: get_option('command'))
if not cli11_dep.found() or not command_json_dep.found()
  subdir_done()
endif

subdir('explain')
subdir('report')

configure_file(input: 'default_abi.h.in', output: 'default_abi.h',
               configuration: {'abi': mpicc.found() ? default_abi : 'openmpi'})

# The command's own code is never hot, and its headers are slow to compile with optimisation.
fairlead_command = executable('fairlead',
  explain_sources,
  report_sources,
  'bench.cpp',
  'calibrate.cpp',
  'explain.cpp',
  'far_memory.cpp',
  'info.cpp',
  'libraries.cpp',
  'main.cpp',
  'own_program.cpp',
  'report.cpp',
  'run.cpp',
  'survey.cpp',
  include_directories: include_directories('..'),
  dependencies: [output_dep, cli11_dep, command_json_dep],
  link_with: explain_replay,
  cpp_pch: '../../pch/command.h',
  override_options: ['optimization=0'],
  install: true,
)

if not mpicc.found()
  subdir_done()
endif

# The command links no MPI, so it hands `calibrate` and `bench` to these programs, which lie beside it.
bench_includes = include_directories('..')
bench_parts = [
  static_library('bench-output', '../bench/plot.cpp', '../bench/results.cpp', include_directories: bench_includes,
                 dependencies: [output_dep, command_json_dep], override_options: ['optimization=0']),
  static_library('bench-memory', '../bench/memory.cpp', include_directories: bench_includes, dependencies: core_dep),
]
foreach abi, mpi : mpi_of_abi
  suffix = abi == default_abi ? '' : '-' + abi
  # Both load the launcher's MPI.
  calibrate = executable('fairlead-calibrate' + suffix, '../calibrate/host_library.cpp', '../calibrate/main.cpp',
    dependencies: [host_deps[abi], output_dep],
    link_args: mpi['search_paths'],
    install: true,
  )
  # It holds the whole library.
  executable('fairlead-bench' + suffix, '../bench/contender.cpp', '../bench/main.cpp', '../bench/race.cpp',
    objects: [
      libfairlead_of_abi[abi].extract_all_objects(recursive: false),
      calibrate.extract_objects('../calibrate/host_library.cpp'),
    ],
    include_directories: bench_includes,
    link_with: bench_parts,
    dependencies: [host_deps[abi], output_dep, mpi['dependency'].partial_dependency(compile_args: true)],
    link_args: mpi['search_paths'],
    override_options: ['optimization=1'],
    install: true,
  )
endforeach
