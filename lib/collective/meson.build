core_sources += files('builder.cpp', 'collectives.cpp', 'execution.cpp', 'members.cpp', 'placement.cpp')
