has_cuda = cuda_headers_dep.found()
conformance_deps = [support_dep, has_cuda ? gpu_program_dep : []]
conformance = executable('conformance', 'conformance_test.cpp', 'disconnect_test.cpp', 'far_rank.cpp',
  has_cuda ? 'gpu_reading_test.cpp' : [],
  dependencies: conformance_deps,
  override_options: test_options,
)
if not get_option('conformance').disabled()
  executable('fairlead-conformance',
    objects: conformance.extract_all_objects(recursive: false),
    dependencies: conformance_deps,
    link_language: 'cpp',
    install: true,
  )
endif
if not has_tests
  subdir_done()
endif

test('conformance-fake', conformance, args: 'fake', suite: 'unit', timeout: 120)
foreach plugin : plugins
  # ucx would open this machine's own interfaces, so tests/mpi/test_ucx.py runs it on a host made of namespaces.
  if plugin.name().startswith('transport-') and plugin.name() != 'transport-ucx'
    needs_gpu = plugin.name() in ['transport-nvlink', 'transport-pcie']
    test(plugin.name().replace('transport', 'conformance'), conformance,
      # qemu-user has no process_vm_readv.
      args: [plugin.full_path(), meson.is_cross_build() and plugin.name() == 'transport-shm' ? '--gtest_filter=-*Reading*' : []],
      depends: [plugin, needs_gpu ? [cuda_stand_in, nvml_stand_in] : []],
      env: needs_gpu ? {'LD_LIBRARY_PATH': cuda_stand_in_dir, 'CUDA_STAND_IN_CLUSTER': 'rack'} : {},
      suite: 'unit',
      timeout: 120,
    )
  endif
endforeach

program = executable('shm_test', 'shm_test.cpp',
  objects: transport_shm.extract_all_objects(recursive: false),
  include_directories: include_directories('../../backends'),
  dependencies: support_dep,
  override_options: test_options,
)
test('shm', program, suite: 'unit')
