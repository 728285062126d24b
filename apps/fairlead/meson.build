cli11_dep = dependency('CLI11', include_type: 'system', required: get_option('command'))
command_json_dep = dependency('nlohmann_json', include_type: 'system', required: get_option('command'))
if not cli11_dep.found() or not command_json_dep.found()
  subdir_done()
endif

subdir('explain')
subdir('report')

# The command's own code is never hot, and its headers are slow to compile with optimisation.
fairlead_command = executable('fairlead',
  explain_sources,
  report_sources,
  'calibrate.cpp',
  'explain.cpp',
  'far_memory.cpp',
  'info.cpp',
  'main.cpp',
  'report.cpp',
  'run.cpp',
  'survey.cpp',
  dependencies: [output_dep, cli11_dep, command_json_dep],
  link_with: explain_replay,
  override_options: ['optimization=0'],
  install: true,
)

# The command links no MPI, so it hands `calibrate` to this program, which lies beside it.
if mpicc.found()
  executable('fairlead-calibrate', '../calibrate/main.cpp',
    dependencies: [own_job_dep, output_dep],
    install: true,
  )
endif
