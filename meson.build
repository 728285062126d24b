project('fairlead', 'c', 'cpp',
  version: '0.1.0',
  license: 'Apache-2.0',
  meson_version: '>=0.61',
  default_options: ['cpp_std=c++20', 'c_std=gnu11', 'buildtype=release', 'warning_level=2', 'b_ndebug=if-release'],
)

cpp = meson.get_compiler('cpp')
add_project_arguments(
  '-DFAIRLEAD_VERSION="@0@"'.format(meson.project_version()),
  '-fvisibility=hidden',
  '-fvisibility-inlines-hidden',
  '-ffp-contract=off', # Fused multiply-adds would make a reduction's bits depend on the processor.
  # A wide load of narrow stores waits for all earlier stores, such as those to a line that another core is polling.
  '-fno-tree-slp-vectorize',
  language: 'cpp',
)

boost_dep = dependency('boost', version: '>=1.74', include_type: 'system')
json_dep = dependency('nlohmann_json', include_type: 'system', required: get_option('report'))
dl_dep = cpp.find_library('dl', required: false)
threads_dep = dependency('threads')

# The toolkit gives headers and a compiler only: the driver is loaded at run time.
nvcc_candidates = ['nvcc']
cuda_home = run_command('printenv', 'CUDA_HOME', check: false).stdout().strip()
if cuda_home != ''
  nvcc_candidates = [cuda_home / 'bin/nvcc'] + nvcc_candidates
endif
nvcc = find_program(nvcc_candidates + ['/usr/local/cuda/bin/nvcc'], required: get_option('cuda'))
cuda_headers_dep = dependency('', required: false)
if nvcc.found()
  fs = import('fs')
  cuda_root = fs.parent(fs.parent(run_command('realpath', nvcc, check: true).stdout().strip()))
  # The last is Debian's, whose headers are among the system's.
  foreach arguments : [
    ['-isystem', cuda_root / 'include'],
    ['-isystem', cuda_root / 'targets' / host_machine.cpu_family() + '-linux/include'],
    [],
  ]
    if cpp.has_header_symbol('cuda.h', 'CU_MEM_HANDLE_TYPE_FABRIC', args: arguments)
      cuda_headers_dep = declare_dependency(compile_args: arguments)
      break
    endif
  endforeach
  cuda_problem = ''
  if not cuda_headers_dep.found()
    cuda_problem = 'has no cuda.h of version 12.3 or later. Set CUDA_HOME to one that has.'
  else
    # nvcc refuses a gcc that is newer than itself.
    trial = run_command(nvcc, '-std=c++20', '-x', 'cu', '-M', '/dev/null', check: false)
    if trial.returncode() != 0
      cuda_problem = 'cannot compile. Set NVCC_APPEND_FLAGS to -ccbin=COMPILER, with one that it supports. It says:\n'
      cuda_problem += trial.stderr()
    endif
  endif
  if cuda_problem != ''
    if get_option('cuda').enabled()
      error('The toolkit of', nvcc.full_path(), cuda_problem)
    endif
    warning('Leaving out the GPU backends. The toolkit of', nvcc.full_path(), cuda_problem)
    cuda_headers_dep = dependency('', required: false)
  endif
endif

plugin_dir = get_option('libdir') / 'fairlead'

# Each folder under backends/ and plugins/ adds its shared module here:
#   plugins += shared_module('KIND-NAME', sources, dependencies: ..., kwargs: plugin_options)
plugins = []
plugin_exports = meson.current_source_dir() / 'lib/transport/plugin.map'
plugin_options = {
  'name_prefix': '',
  'install': true,
  'install_dir': plugin_dir,
  'link_args': ['-Wl,--version-script=' + plugin_exports],
  'link_depends': plugin_exports,
}

# Settings may name these transports whether or not they are built.
standard_transports = ['shm', 'mpi', 'ucx', 'verbs', 'cxl', 'nvlink', 'pcie']

subdir('include')
subdir('lib')
subdir('share/fairlead/machines')
subdir('backends')
subdir('plugins')

# Lets the library and the command find their plugins without being installed.
built_plugins = declarations
foreach plugin : plugins
  built_plugins += plugin.full_path().replace(meson.project_build_root() + '/', '')
endforeach
configure_file(
  input: 'lib/base/uninstalled-plugins.txt.in',
  output: 'uninstalled-plugins.txt',
  configuration: {'plugins': '\n'.join(built_plugins)},
)

subdir('apps')
subdir('packaging')
subdir('tests')
subdir('bench')
