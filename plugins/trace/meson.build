plugins += shared_module('observer-trace', 'events.cpp', 'plugin.cpp', dependencies: output_dep, kwargs: plugin_options)
