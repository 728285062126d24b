gpu_processes_dep = declare_dependency(
  link_with: static_library('gpu-processes', 'processes.cpp', dependencies: test_dep, override_options: test_options),
  dependencies: test_dep,
)

test('cuda_stand_in',
  executable('stand_in_test', 'stand_in_test.cpp',
    link_with: cuda_stand_in,
    dependencies: [gpu_processes_dep, cuda_headers_dep],
    override_options: test_options,
  ),
  env: {'LD_LIBRARY_PATH': cuda_stand_in_dir},
  suite: 'unit',
  timeout: 300,
)

# It needs only a driver, one GPU and the two plugins. Meson gives it the stand-in.
test('gpu_rails',
  executable('gpu_rails_test', 'leg_test.cpp', 'nvlink_test.cpp', 'pcie_test.cpp', 'rank.cpp',
    cpp_args: '-DBUILD_FOLDER="@0@"'.format(meson.project_build_root()),
    dependencies: [gpu_processes_dep, gpu_program_dep, support_dep],
    override_options: test_options,
  ),
  depends: [cuda_stand_in, nvml_stand_in, transport_nvlink, transport_pcie],
  env: {'LD_LIBRARY_PATH': cuda_stand_in_dir},
  suite: 'unit',
  timeout: 300,
)
