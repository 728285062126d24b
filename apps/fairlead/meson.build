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
  'calibrate.cpp',
  'explain.cpp',
  'far_memory.cpp',
  'info.cpp',
  'libraries.cpp',
  'main.cpp',
  'report.cpp',
  'run.cpp',
  'survey.cpp',
  dependencies: [output_dep, cli11_dep, command_json_dep],
  link_with: explain_replay,
  override_options: ['optimization=0'],
  install: true,
)

# The command links no MPI, so it hands `calibrate` to one of these, which lie beside it. They load the launcher's MPI.
foreach abi, mpi : mpicc.found() ? mpi_of_abi : {}
  executable('fairlead-calibrate' + (abi == default_abi ? '' : '-' + abi),
    '../calibrate/host_library.cpp', '../calibrate/main.cpp',
    dependencies: [host_deps[abi], output_dep],
    link_args: mpi['search_paths'],
    install: true,
  )
endforeach
