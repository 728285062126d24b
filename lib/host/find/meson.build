# Fills `mpis`, the default MPI first. Each has:
#   name               openmpi4, mpich5 or the like
#   suffix             for the names of what is built for it: empty for the default MPI, otherwise -NAME
#   abi, title         openmpi or mpich, and its name in words. One library serves all MPIs of an ABI.
#   wrapper            the path of its mpicc
#   headers            a dependency that links nothing
#   dependency         one for a plain MPI program
#   search_paths       the linker's arguments that let a program find its libraries
#   fortran, fortran_libraries    the words before and after the sources, in a command that builds a Fortran program
#   fortran_bindings   those of mpif_h, use_mpi and use_mpi_f08 that the compiler takes

fs = import('fs')

asked_for = [mpicc]
foreach name : get_option('more_mpicc')
  asked_for += find_program(name)
endforeach
wrappers = asked_for
foreach name : get_option('find_mpis') ? ['mpicc.openmpi', 'mpicc.mpich', 'mpicc'] : []
  wrappers += find_program(name, required: false)
endforeach

describe_host = '''#include <mpi.h>
#if defined(OPEN_MPI) && (OMPI_MAJOR_VERSION == 4 || OMPI_MAJOR_VERSION == 5)
#define HOST openmpi OMPI_MAJOR_VERSION
#elif defined(MPICH_NUMVERSION) && MPI_VERSION >= 4 && !defined(MPI_ABI_VERSION)
#define HOST mpich MPICH_NUMVERSION
#endif
'''
fortran_lines = {'mpif_h': 'include "mpif.h"', 'use_mpi': 'use mpi', 'use_mpi_f08': 'use mpi_f08'}

mpi_of_abi = {}
seen_headers = []
seen_names = []
place = 0
foreach wrapper : wrappers
  place += 1
  if not wrapper.found()
    continue
  endif

  shown = run_command(wrapper, '-show', check: false)
  includes = []
  links = []
  folders = []
  foreach word : shown.returncode() == 0 ? shown.stdout().split() : []
    if word.startswith('-I')
      includes += '-isystem' + word.substring(2)
    elif word.startswith('-L')
      links += word
      folders += word.substring(2)
    elif word.startswith('-l') or word.startswith('-Wl,')
      links += word
    endif
  endforeach
  if ' '.join(includes) in seen_headers
    continue
  endif
  seen_headers += ' '.join(includes)

  found = includes == [] ? [] : meson.get_compiler('c').get_define('HOST', prefix: describe_host, args: includes).split()
  if found == []
    problem = wrapper.full_path() + ' is not the compiler wrapper of Open MPI 4 or 5, or of MPICH 4 or later'
    assert(place > asked_for.length(), problem + '. Name one that is with -Dmpicc=PATH.')
    message(problem + '; building nothing for it')
    continue
  endif
  abi = found[0]
  name = abi + (abi == 'mpich' ? (found[1].to_int() / 10000000).to_string() : found[1])
  name += name in seen_names ? '-@0@'.format(place) : ''
  seen_names += name

  # Not every wrapper tells programs where its libraries are.
  search_paths = []
  foreach folder : folders
    search_paths += folder.startswith('/usr/lib') ? [] : '-Wl,-rpath,' + folder
  endforeach

  # A wrapper may name a compiler that is beside it, or that is not installed.
  home = fs.parent(wrapper.full_path())
  its_mpifort = find_program(home / fs.name(wrapper.full_path()).replace('mpicc', 'mpifort'), required: false)
  words = its_mpifort.found() ? run_command(its_mpifort, '-show', check: false).stdout().split() : []
  fortran = []
  fortran_libraries = search_paths
  fortran_bindings = []
  if words != []
    compiler = find_program(home / words[0], words[0], 'gfortran', required: false)
    fortran += compiler
    foreach word : words
      fortran += word.startswith('-I') ? word : []
      fortran_libraries += word.startswith('-L') or word.startswith('-l') or word.startswith('-Wl,') ? word : []
    endforeach
    foreach binding, line : compiler.found() ? fortran_lines : {}
      trial = run_command('sh', '-c', 'printf "%s\\nend\\n" "$0" | "$@" -fsyntax-only -ffree-form -x f95 -', line, fortran,
                          check: false)
      fortran_bindings += trial.returncode() == 0 ? binding : []
    endforeach
  endif

  # GCC takes MPICH's MPI_STATUSES_IGNORE, which is 1, for an empty array.
  quiet = abi == 'mpich' ? cpp.get_supported_arguments('-Wno-stringop-overflow') : []

  mpi = {
    'name': name,
    'suffix': mpis.length() == 0 ? '' : '-' + name,
    'abi': abi,
    'title': abi == 'mpich' ? 'MPICH' : 'Open MPI',
    'wrapper': wrapper.full_path(),
    'headers': declare_dependency(compile_args: includes + (abi == 'mpich' ? ['-DFAIRLEAD_HOST_MPICH'] : [])),
    'dependency': declare_dependency(
      compile_args: ['-D_GNU_SOURCE', '-DOMPI_SKIP_MPICXX', '-DMPICH_SKIP_MPICXX'] + includes + quiet,
      link_args: links + search_paths,
      dependencies: [threads_dep, dl_dep],
    ),
    'search_paths': search_paths,
    'fortran': fortran,
    'fortran_libraries': fortran_libraries,
    'fortran_bindings': fortran_bindings,
  }
  mpis += mpi
  mpi_of_abi += abi in mpi_of_abi ? {} : {abi: mpi}
  summary(name, wrapper.full_path(), section: 'Host MPIs')
endforeach

default_abi = mpis[0]['abi']
host_mpi_dep = mpis[0]['dependency']
