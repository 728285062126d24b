# Only the headers: the package's own flags would link its shared library.
cpp.has_header('toml++/toml.h', required: true)

core_sources += files(
  'blueprint.cpp',
  'catalogue.cpp',
  'description.cpp',
  'document.cpp',
  'far_memory.cpp',
  'fingerprint.cpp',
  'graph.cpp',
  'link_reader.cpp',
  'link_type.cpp',
  'load.cpp',
  'pci_seat.cpp',
  'wiring.cpp',
)
core_sources += files('path.cpp', 'path_finder.cpp', 'path_tree.cpp')
