public_dep = declare_dependency(include_directories: include_directories('.'))
install_headers('fairlead/memory.h', 'fairlead/plugin.h', 'fairlead/transport.h', subdir: 'fairlead')
