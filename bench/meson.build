benchmark_dep = dependency('benchmark', include_type: 'system', required: get_option('benchmarks'))
if not benchmark_dep.found()
  subdir_done()
endif

benchmark('datatype', executable('datatype_bench', 'datatype_bench.cpp', dependencies: [core_dep, benchmark_dep]),
  timeout: 120,
)
