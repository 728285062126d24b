# Only compiled here, so that they keep up with the code. `run` links them with libFuzzer.
static_library('fuzz-targets',
  'description.cpp', 'ending.cpp', 'fragments.cpp', 'greeting.cpp', 'profile.cpp', 'report.cpp', 'shm.cpp', 'units.cpp',
  is_variable('cxl_dep') ? 'cxl.cpp' : [],
  include_directories: include_directories('..', '../../apps/fairlead', '../../backends'),
  dependencies: headers_dep,
  override_options: test_options + ['unity=off'],
)

static_library('network-fuzz-targets', 'network_verbs.cpp', ucx_dep.found() ? ['network_gate.cpp', 'network_ucx.cpp'] : [],
  include_directories: include_directories('..', '../../backends'),
  dependencies: [headers_dep, ucx_dep],
  override_options: test_options + ['unity=off'],
)
