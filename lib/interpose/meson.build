exports = meson.current_source_dir() / 'exports.map'
libfairlead = shared_library('fairlead',
  'blocking.cpp',
  'completion.cpp',
  'completion_of_many.cpp',
  'exports.cpp',
  'groups.cpp',
  'handles.cpp',
  'lifecycle.cpp',
  'nonblocking.cpp',
  'probes.cpp',
  'tables.cpp',
  'timing.cpp',
  'transfers.cpp',
  dependencies: host_dep,
  link_args: ['-Wl,--version-script=' + exports, '-Wl,-z,nodelete'],
  link_depends: exports,
  install: true,
)

# A Fortran program names none of the library's symbols, so the linker has to be told to keep it.
import('pkgconfig').generate(
  name: 'fairlead',
  description: 'Faster messages for MPI programs',
  libraries: ['-L${libdir}', '-Wl,-rpath,${libdir}', '-Wl,--push-state,--no-as-needed,-lfairlead,--pop-state'],
)
