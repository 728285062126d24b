# rdma-core 35 can tell whether pinned pages survive a fork.
ibverbs_dep = dependency('libibverbs', version: '>=1.14', include_type: 'system', required: get_option('verbs'))
rdmacm_dep = dependency('librdmacm', include_type: 'system', required: get_option('verbs'))
has_verbs = ibverbs_dep.found() and rdmacm_dep.found()
if has_verbs
  transport_verbs = shared_module('transport-verbs',
    'connection.cpp', 'gpu_pins.cpp', 'inbound.cpp', 'link.cpp', 'outbound.cpp', 'page_watcher.cpp', 'path.cpp',
    'plugin.cpp', 'port.cpp', 'rail.cpp', 'read_queue.cpp', 'registry.cpp', 'slots.cpp', 'station.cpp',
    dependencies: [headers_dep, ibverbs_dep, rdmacm_dep],
    # The page watcher's thread never ends, so its code must stay.
    kwargs: plugin_options + {'link_args': plugin_options['link_args'] + ['-Wl,-z,nodelete']},
  )
  plugins += transport_verbs
endif
