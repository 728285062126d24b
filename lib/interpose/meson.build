exports = meson.current_source_dir() / 'exports.map'
interpose_sources = files(
  'attributes.cpp',
  'blocking.cpp',
  'call_ledger.cpp',
  'collective_call.cpp',
  'completion.cpp',
  'completion_of_many.cpp',
  'datatypes.cpp',
  'device_query.cpp',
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

# libfairlead-ABI.so for each ABI. The default MPI's is a link to libfairlead.so.
libfairlead_of_abi = {}
foreach abi, host : host_deps
  name = abi == default_abi ? 'fairlead' : 'fairlead-' + abi
  libfairlead_of_abi += {abi: shared_library(name, interpose_sources,
    dependencies: host,
    link_args: ['-Wl,--version-script=' + exports, '-Wl,-z,nodelete'],
    link_depends: exports,
    install: true,
  )}
endforeach
libfairlead = libfairlead_of_abi[default_abi]
install_symlink('libfairlead-@0@.so'.format(default_abi), pointing_to: 'libfairlead.so', install_dir: get_option('libdir'))
