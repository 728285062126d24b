# These need only a driver and one GPU. Meson gives them the stand-in.
gpu_program_dep = declare_dependency(
  link_with: static_library('gpu-program', 'program.cpp',
    include_directories: include_directories('..'),
    dependencies: cuda_dep,
    override_options: test_options,
  ),
  include_directories: include_directories('..'),
  dependencies: cuda_memory_dep,
)
if not has_tests
  subdir_done()
endif

gpu_test = executable('gpu_test', 'fatbin_test.cpp', 'kernels_test.cpp', 'memory_test.cpp', 'messages_test.cpp',
  dependencies: [gpu_program_dep, support_dep],
  override_options: test_options,
)
test('gpu', gpu_test, suite: 'unit', timeout: 300, depends: cuda_stand_in, env: {'LD_LIBRARY_PATH': cuda_stand_in_dir})
