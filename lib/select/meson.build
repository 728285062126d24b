core_sources += files('cost.cpp')
