host_sources = files(
  'api.cpp',
  'buffer_use.cpp',
  'circle.cpp',
  'communicators.cpp',
  'datatypes.cpp',
  'failure.cpp',
  'host_pipe.cpp',
  'job.cpp',
  'job_profile.cpp',
  'job_settings.cpp',
  'late_senders.cpp',
  'launcher.cpp',
  'layouts.cpp',
  'machine.cpp',
  'neighbors.cpp',
  'observers.cpp',
  'plugin_set.cpp',
  'relay.cpp',
  'relayed_call.cpp',
  'requests.cpp',
  'runtime.cpp',
  'scalars.cpp',
  'spare_vectors.cpp',
  'shadow.cpp',
  'shadowed_calls.cpp',
  'termination.cpp',
)
host_sources_of_abi = {
  'openmpi': files('openmpi/abi.cpp', 'openmpi/progress.cpp', 'openmpi/request_handles.cpp'),
  'mpich': files('mpich/deputy.cpp', 'mpich/progress.cpp', 'mpich/recipe.cpp'),
}

# By ABI. Only the host's headers are used: the library links no MPI.
host_deps = {}
foreach abi, mpi : mpi_of_abi
  uses = [core_dep, mpi['headers']]
  archive = static_library('fairlead-host-' + abi, host_sources, host_sources_of_abi[abi], dependencies: uses, pic: true,
                           cpp_pch: '../../pch/host.h')
  host_deps += {abi: declare_dependency(link_with: archive, dependencies: uses)}
endforeach
host_dep = host_deps[default_abi]

# For Fairlead's own MPI programs, which hold a Job themselves.
own_job_dep = declare_dependency(dependencies: [host_dep, host_mpi_dep])
