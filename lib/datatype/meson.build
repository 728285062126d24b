core_sources += files('array_layouts.cpp', 'layout.cpp', 'list_builder.cpp', 'packer.cpp')
