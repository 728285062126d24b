# Fakes that let several ranks run in one process, without MPI.
fakes = static_library('fairlead-test-support',
  'bytes.cpp',
  'cluster.cpp',
  'fake_fabric.cpp',
  'fake_host.cpp',
  'fake_memory.cpp',
  'rail_job.cpp',
  'user_buffer.cpp',
  include_directories: include_directories('..'),
  dependencies: core_dep,
  override_options: ['optimization=1'],
)
support_dep = declare_dependency(link_with: fakes, dependencies: test_dep)
