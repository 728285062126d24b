transport_shm = shared_module('transport-shm',
  'block_pool.cpp', 'meeting.cpp', 'plugin.cpp', 'rail.cpp', 'remote_memory.cpp', 'segment.cpp',
  dependencies: headers_dep,
  kwargs: plugin_options,
)
plugins += transport_shm
