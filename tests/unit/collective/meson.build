# The reference and the symbolic check go through millions of steps, so they are optimised.
collective_checks = static_library('collective-checks',
  'call.cpp',
  'proof.cpp',
  'simulation.cpp',
  'trial.cpp',
  dependencies: support_dep,
  override_options: ['optimization=2'],
)
collective_test = executable('collective_test', 'execution_test.cpp', 'schedules_test.cpp',
  link_with: collective_checks,
  dependencies: support_dep,
  override_options: test_options,
)
test('collective', collective_test, suite: 'unit', timeout: 300)
