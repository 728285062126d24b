# What finds an installation, and its manual. No file names the prefix, so that an installation can be moved.
prefix = get_option('prefix')
way = ['realpath', '--canonicalize-missing', '--no-symlinks', '--relative-to']
pkgconfig_dir = get_option('libdir') / 'pkgconfig'
cmake_dir = get_option('libdir') / 'cmake/Fairlead'
doc_dir = get_option('datadir') / 'doc/fairlead'

facts = {'version': meson.project_version(), 'docdir': doc_dir}
foreach folder : ['bindir', 'includedir', 'libdir', 'mandir']
  facts += {folder: run_command(way, prefix, prefix / get_option(folder), check: true).stdout().strip()}
endforeach

# Each has a template, an installed name, a folder, and facts of its own.
templates = [
  ['FairleadConfig.cmake.in', 'FairleadConfig.cmake', cmake_dir, {}],
  ['FairleadConfigVersion.cmake.in', 'FairleadConfigVersion.cmake', cmake_dir, {}],
  ['fairlead-plugin.pc.in', 'fairlead-plugin.pc', pkgconfig_dir, {}],
  ['fairlead.1.in', 'fairlead.1', get_option('mandir') / 'man1', {}],
  ['modulefile.in', meson.project_version(), get_option('datadir') / 'modulefiles/fairlead', {}],
]
foreach abi, built : get_variable('libfairlead_of_abi', {})
  foreach package : ['fairlead-' + abi] + (abi == default_abi ? ['fairlead'] : [])
    templates += [['fairlead.pc.in', package + '.pc', pkgconfig_dir, {
      'package': package,
      'title': mpi_of_abi[abi]['title'],
      'library': built.name(),
      'more_cflags': abi == 'openmpi' ? '-I${includedir}/fairlead/mpi' : '', # It stands in front of mpi-ext.h.
    }]]
  endforeach
endforeach

foreach file : templates
  own_facts = file[3] + {'to_prefix': run_command(way, prefix / file[2], prefix, check: true).stdout().strip()}
  configure_file(input: file[0], output: file[1], install_dir: file[2], configuration: facts + own_facts)
endforeach

# A part whose library is missing is left out quietly, so say what there will be.
plugin_names = []
foreach plugin : plugins
  plugin_names += plugin.name()
endforeach
summary({
  'prefix': prefix,
  'command': is_variable('fairlead_command') ? 'fairlead' : 'none; it needs CLI11 and nlohmann-json',
  'plugins': plugin_names,
}, section: 'To be installed', list_sep: ', ')

install_data('../LICENSE', '../README.md', install_dir: doc_dir)
install_subdir(meson.project_source_root() / 'docs', install_dir: doc_dir)
install_subdir(meson.project_source_root() / 'examples', install_dir: doc_dir)
