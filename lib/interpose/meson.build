exports = meson.current_source_dir() / 'exports.map'
interpose_sources = files(
  'blocking.cpp',
  'buffers.cpp',
  'call_ledger.cpp',
  'collective_call.cpp',
  'completion.cpp',
  'completion_of_many.cpp',
  'datatypes.cpp',
  'device_query.cpp',
  'exchanges.cpp',
  'exports.cpp',
  'groups.cpp',
  'handles.cpp',
  'lifecycle.cpp',
  'movements.cpp',
  'nonblocking.cpp',
  'probes.cpp',
  'reductions.cpp',
  'summands.cpp',
  'tables.cpp',
  'timing.cpp',
  'transfers.cpp',
)
interpose_sources_of_abi = {
  'openmpi': files('openmpi/attributes.cpp', 'openmpi/fortran_handles.cpp'),
  'mpich': files('mpich/buffers.cpp', 'mpich/endings.cpp', 'mpich/late_handlers.cpp', 'mpich/queries.cpp'),
}

# libfairlead-ABI.so for each ABI. The default MPI's is a link to libfairlead.so.
libfairlead_of_abi = {}
foreach abi, host : host_deps
  name = abi == default_abi ? 'fairlead' : 'fairlead-' + abi
  libfairlead_of_abi += {abi: shared_library(name, interpose_sources, interpose_sources_of_abi[abi],
    dependencies: host,
    cpp_pch: '../../pch/host.h',
    link_args: ['-Wl,--version-script=' + exports, '-Wl,-z,nodelete'],
    link_depends: exports,
    install: true,
  )}
endforeach
libfairlead = libfairlead_of_abi[default_abi]
install_symlink('libfairlead-@0@.so'.format(default_abi), pointing_to: 'libfairlead.so', install_dir: get_option('libdir'))
