if json_dep.found()
  plugins += shared_module('observer-report', 'document.cpp', 'output.cpp', 'plugin.cpp',
    dependencies: [core_dep, json_dep],
    kwargs: plugin_options,
  )
endif
