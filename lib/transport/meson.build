core_sources += files('elf_file.cpp', 'loader.cpp')
