exports = meson.current_source_dir() / 'exports.map'
interpose_sources = files(
  'attributes.cpp',
  'blocking.cpp',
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

# Paths start from the .pc file, so that an installation can be moved.
pc_libdir = '${pcfiledir}/..'
pc_prefix = pc_libdir
foreach folder : get_option('libdir').split('/')
  pc_prefix += '/..'
endforeach
pc_includedir = pc_prefix / get_option('includedir')

packages = {'fairlead': default_abi}
foreach abi, host : host_deps
  packages += {'fairlead-' + abi: abi}
endforeach
foreach package, abi : packages
  # A Fortran program names none of the library's symbols, so the linker has to be told to keep it.
  link = '-Wl,--push-state,--no-as-needed,-l@0@,--pop-state'.format(libfairlead_of_abi[abi].name())
  import('pkgconfig').generate(
    name: package,
    description: 'Faster messages for programs of ' + mpi_of_abi[abi]['title'],
    libraries: ['-L' + pc_libdir, '-Wl,-rpath,' + pc_libdir, link],
    # Only Open MPI has an mpi-ext.h to stand in front of.
    extra_cflags: ['-I' + pc_includedir] + (abi == 'openmpi' ? ['-I' + (pc_includedir / 'fairlead/mpi')] : []),
  )
endforeach
