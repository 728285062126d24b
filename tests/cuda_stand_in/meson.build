# Stand-ins for NVIDIA's libraries. They are never installed: put this folder on LD_LIBRARY_PATH to use them.
cuda_stand_in_dir = meson.current_build_dir()
stand_in_options = {
  'soversion': '1',
  'link_args': ['-Wl,-Bsymbolic', '-Wl,-z,nodelete'],
  'link_with': static_library('stand_in_machine', 'machine.cpp', pic: true, override_options: ['optimization=1']),
  'override_options': ['optimization=1'],
}

nvml_stand_in = shared_library('nvidia-ml', 'nvml.cpp', dependencies: cuda_headers_dep, kwargs: stand_in_options)

if cuda_headers_dep.found()
  # A misaligned access stops a GPU's kernel, where a CPU would carry on.
  stand_in_kernels = static_library('stand_in_kernels', 'kernels.cpp',
    cpp_args: ['-fsanitize=alignment', '-fsanitize-undefined-trap-on-error'],
    dependencies: cuda_includes_dep,
    override_options: ['optimization=1'],
    pic: true,
  )
  cuda_stand_in = shared_library('cuda',
    'allocation.cpp',
    'api.cpp',
    'capture.cpp',
    'contexts.cpp',
    'copies.cpp',
    'devices.cpp',
    'errors.cpp',
    'modules.cpp',
    'pointers.cpp',
    'pools.cpp',
    'regions.cpp',
    'scheduler.cpp',
    'storage.cpp',
    'streams.cpp',
    'virtual_memory.cpp',
    dependencies: cuda_includes_dep,
    link_whole: stand_in_kernels,
    kwargs: stand_in_options,
  )
endif
