# What finds an installation, and its manual. No file names the prefix, so that an installation can be moved.
prefix = get_option('prefix')
way = ['realpath', '--canonicalize-missing', '--no-symlinks', '--relative-to']

doc_dir = get_option('datadir') / 'doc/fairlead'
facts = {'version': meson.project_version(), 'docdir': doc_dir}
foreach folder : ['bindir', 'includedir', 'libdir', 'mandir']
  facts += {folder: run_command(way, prefix, prefix / get_option(folder), check: true).stdout().strip()}
endforeach

# template, installed name, folder
foreach file : [
  ['fairlead-plugin.pc.in', 'fairlead-plugin.pc', get_option('libdir') / 'pkgconfig'],
  ['modulefile.in', meson.project_version(), get_option('datadir') / 'modulefiles/fairlead'],
  ['fairlead.1.in', 'fairlead.1', get_option('mandir') / 'man1'],
]
  to_prefix = run_command(way, prefix / file[2], prefix, check: true).stdout().strip()
  configure_file(input: file[0], output: file[1], install_dir: file[2], configuration: facts + {'to_prefix': to_prefix})
endforeach

install_data('../LICENSE', '../README.md', install_dir: doc_dir)
install_subdir(meson.project_source_root() / 'docs', install_dir: doc_dir)
install_subdir(meson.project_source_root() / 'examples', install_dir: doc_dir)
