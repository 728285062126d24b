plugins += shared_module('selector-cost', 'plugin.cpp', dependencies: core_dep, kwargs: plugin_options)
