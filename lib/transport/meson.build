core_sources += files('discovery.cpp', 'elf_file.cpp', 'loader.cpp')
