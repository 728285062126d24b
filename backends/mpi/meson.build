transport_mpi = shared_module('transport-mpi', 'connection.cpp', 'plugin.cpp', 'rail.cpp',
  dependencies: headers_dep,
  kwargs: plugin_options,
)
plugins += transport_mpi
