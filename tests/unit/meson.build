mpi_transport_objects = transport_mpi.extract_all_objects(recursive: false)
foreach name, sources : {
  'costs': ['costs_test.cpp'],
  'datatype': ['layout_test.cpp', 'reduction_test.cpp'],
  'engine': ['engine_model_test.cpp', 'engine_test.cpp', 'fragment_writer_test.cpp', 'idle_peers_test.cpp',
             'staging_test.cpp'],
  'failover': ['damage_test.cpp', 'failover_test.cpp', 'pricing_test.cpp', 'striping_test.cpp'],
  'gpu_direct': ['gpu_direct_test.cpp'],
  'mpi_transport': ['mpi_transport_test.cpp'],
}
  program = executable(name + '_test', sources,
    objects: mpi_transport_objects,
    dependencies: support_dep,
    override_options: test_options,
  )
  test(name, program, suite: 'unit', timeout: 120)
endforeach

# It needs hosts of its own, which tests/mpi/test_networks.py gives it.
executable('knocker_test', 'knocker_test.cpp', dependencies: test_dep, override_options: test_options)

# So does this one, which tests/mpi/test_ucx.py runs.
if is_variable('transport_ucx')
  executable('ucx_test', 'ucx_test.cpp', dependencies: support_dep, override_options: test_options)

  # It has its own UCX, and links no other.
  program = executable('ucx_adapter_test', 'ucx_adapter_test.cpp', '../support/fake_uct.cpp',
    objects: transport_ucx.extract_all_objects(recursive: false),
    include_directories: include_directories('../../backends'),
    dependencies: [test_dep, ucx_dep.partial_dependency(compile_args: true, includes: true)],
    override_options: test_options,
  )
  test('ucx_adapter', program, suite: 'unit')
endif

subdir('collective')

if json_dep.found()
  program = executable('start_up_test', 'start_up_test.cpp',
    dependencies: [test_dep, json_dep],
    override_options: test_options,
  )
  test('start_up', program, suite: 'unit', depends: plugins)
endif
subdir('topology')
