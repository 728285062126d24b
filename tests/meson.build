subdir('cuda_stand_in')

# The conformance suite is installed, and so may be built without the other tests.
has_tests = not get_option('tests').disabled()
gtest_dep = dependency('gtest', main: true, include_type: 'system',
  required: get_option(has_tests and not get_option('conformance').enabled() ? 'tests' : 'conformance'),
)
if not gtest_dep.found()
  subdir_done()
endif

# Tests are built with little optimisation: it halves the time of a build.
test_options = ['optimization=0']
test_dep = declare_dependency(include_directories: include_directories('.'), dependencies: [core_dep, gtest_dep])

subdir('support')
if cuda_headers_dep.found()
  subdir('gpu')
endif
subdir('conformance')
if not has_tests
  subdir_done()
endif

subdir('unit')
if cuda_headers_dep.found()
  subdir('gpu_rails')
endif
subdir('guests')
subdir('cxl')
subdir('fuzz')
subdir('report')
if mpicc.found()
  subdir('mpi/programs')
endif
