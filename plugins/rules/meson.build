plugins += shared_module('selector-rules', 'plugin.cpp', 'rule.cpp', dependencies: core_dep, kwargs: plugin_options)
