core_sources += files(
  'array_layouts.cpp',
  'exact_kernels.cpp',
  'exact_sum.cpp',
  'layout.cpp',
  'list_builder.cpp',
  'packer.cpp',
  'reduction.cpp',
)
