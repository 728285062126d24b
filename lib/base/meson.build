core_sources += files('error.cpp')
core_sources += files(
  'installation.cpp',
  'setting_table.cpp',
  'settings.cpp',
  'settings_file.cpp',
  'ticks.cpp',
  'units.cpp',
  'words.cpp',
)

configure_file(input: 'build_facts.h.in', output: 'build_facts.h', configuration: {
  'prefix': get_option('prefix'),
  'libdir': get_option('prefix') / get_option('libdir'),
  'bindir': get_option('prefix') / get_option('bindir'),
  'transports': ','.join(standard_transports),
})
