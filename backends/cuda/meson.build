# For every backend that calls the driver; they include "cuda/driver.h" and "cuda/context.h".
cuda_includes_dep = declare_dependency(
  include_directories: include_directories('..'),
  dependencies: [headers_dep, cuda_headers_dep],
)
cuda_dep = declare_dependency(
  link_with: static_library('fairlead-cuda', 'context.cpp', 'driver.cpp', dependencies: cuda_includes_dep, pic: true),
  dependencies: cuda_includes_dep,
)

gpu_codes = ['sm_80', 'sm_90']
if run_command(nvcc, '--list-gpu-code', check: true).stdout().split().contains('sm_100')  # Since CUDA 12.8.
  gpu_codes += 'sm_100'
endif

# The flags keep the CPU's bits. The PTX serves GPUs that are newer than the toolkit.
cuda_fatbin = custom_target('kernels.fatbin',
  input: 'kernels.cu',
  output: 'kernels.fatbin',
  depfile: 'kernels.d',
  command: [
    nvcc, '--fatbin', '--no-compress', '-std=c++20', '-Werror=cross-execution-space-call', '--fmad=false', '--ftz=false',
    '-gencode', 'arch=compute_80,code=[@0@,compute_80]'.format(','.join(gpu_codes)),
    '-I@SOURCE_ROOT@/include', '-I@SOURCE_ROOT@/lib', '-I@SOURCE_ROOT@/backends',
    '-MD', '-MF', '@DEPFILE@', '-o', '@OUTPUT@', '@INPUT@',
  ],
)
embedded_fatbin = custom_target('fatbin.c',
  input: cuda_fatbin,
  output: 'fatbin.c',
  capture: true,
  command: [
    find_program(cuda_root / 'bin/bin2c', 'bin2c'), '--const', '--type', 'longlong', '--name', 'fairlead_fatbin', '@INPUT@',
  ],
)

cuda_memory_dep = declare_dependency(
  link_with: static_library('fairlead-cuda-memory',
    'block_cache.cpp', 'block_sources.cpp', 'default_stream.cpp', 'gpu_memory.cpp', 'gpus.cpp', 'kernels.cpp',
    'memory_table.cpp', 'work_queue.cpp', embedded_fatbin,
    dependencies: cuda_includes_dep,
    pic: true,
  ),
  dependencies: [cuda_dep, core_dep],
)
memory_cuda = shared_module('memory-cuda', 'plugin.cpp', dependencies: cuda_memory_dep, kwargs: plugin_options)
plugins += memory_cuda
