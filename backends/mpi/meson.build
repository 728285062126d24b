transport_mpi = shared_module('transport-mpi', 'connection.cpp', 'plugin.cpp', 'rail.cpp',
  name_prefix: '',
  dependencies: headers_dep,
  install: true,
  install_dir: plugin_dir,
)
plugins += transport_mpi
