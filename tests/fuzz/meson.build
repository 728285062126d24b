# Only compiled here, so that they keep up with the code. `run` links them with libFuzzer.
static_library('fuzz-targets', 'description.cpp', 'report.cpp', 'units.cpp',
  include_directories: include_directories('../../apps/fairlead'),
  dependencies: headers_dep,
  override_options: test_options + ['unity=off'],
)
