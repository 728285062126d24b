core_sources += files('cost.cpp', 'lower_envelope.cpp')
