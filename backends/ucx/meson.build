ucx_dep = dependency('ucx-uct', version: '>=1.13', include_type: 'system', required: get_option('ucx'))
if ucx_dep.found()
  transport_ucx = shared_module('transport-ucx',
    'adapter_reads.cpp', 'connection.cpp', 'devices.cpp', 'exposures.cpp', 'gate.cpp', 'library.cpp', 'peer_link.cpp',
    'plugin.cpp', 'port.cpp', 'rail.cpp', 'release.cpp', 'tcp_reads.cpp', 'tuning.cpp',
    # library.cpp says why.
    dependencies: [headers_dep, ucx_dep, declare_dependency(link_args: ['-Wl,-z,initfirst', '-Wl,-z,nodelete'])],
    kwargs: plugin_options,
  )
  plugins += transport_ucx
endif
