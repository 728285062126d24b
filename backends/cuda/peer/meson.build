# What nvlink and pcie share: reading another process's GPU memory by its handle.
cuda_peer_dep = declare_dependency(
  link_with: static_library('fairlead-cuda-peer',
    'copier.cpp', 'exports.cpp', 'imports.cpp', 'inventory.cpp', 'mapping.cpp', 'nvml.cpp', 'rail.cpp',
    dependencies: cuda_includes_dep,
    pic: true,
  ),
  dependencies: [cuda_dep, core_dep, dl_dep],
)
