# The trace plugin and the command write their files the same way.
output_dep = declare_dependency(
  link_with: static_library('report-output', 'output.cpp', dependencies: headers_dep, pic: true),
  include_directories: include_directories('..'),
  dependencies: core_dep,
)

if json_dep.found()
  # It runs once in a job, and the JSON library is slow to compile with more optimisation.
  plugins += shared_module('observer-report', 'document.cpp', 'plugin.cpp', 'summary.cpp',
    dependencies: [output_dep, json_dep],
    override_options: ['optimization=g'],
    kwargs: plugin_options,
  )
endif
