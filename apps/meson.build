subdir('fairlead')

# Plain MPI programs: NAME for the default MPI, and for another NAME-mpich4, say.
models = {}
foreach mpi : mpis
  foreach model : ['climate', 'md']
    name = model + mpi['suffix']
    models += {name: executable(name, model / 'main.cpp', dependencies: [mpi['dependency'], public_dep])}
  endforeach
endforeach

# All that apps/demo needs.
if mpicc.found()
  for_demo = [libfairlead, models['climate'], models['md']]
  foreach plugin : plugins
    for_demo += plugin.name() in ['transport-shm', 'transport-mpi', 'selector-cost', 'observer-report'] ? plugin : []
  endforeach
  alias_target('demo', for_demo)
endif
