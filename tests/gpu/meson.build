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

# The verbs calls are its own, so it links no library of them.
if has_verbs
  test('gpu_registration',
    executable('registration_test', 'registration_test.cpp',
      '../../backends/verbs/gpu_pins.cpp', '../../backends/verbs/page_watcher.cpp', '../../backends/verbs/registry.cpp',
      dependencies: [
        gpu_program_dep, support_dep,
        ibverbs_dep.partial_dependency(compile_args: true), rdmacm_dep.partial_dependency(compile_args: true),
      ],
      override_options: test_options,
    ),
    suite: 'unit',
    depends: cuda_stand_in,
    env: {'LD_LIBRARY_PATH': cuda_stand_in_dir},
  )
endif
