hwloc_dep = dependency('hwloc', version: ['>=2.5', '<3'], include_type: 'system', required: get_option('hwloc'))
if hwloc_dep.found()
  discovery_hwloc = shared_module('discovery-hwloc',
    'adapters.cpp',
    'gpu_links.cpp',
    'gpus.cpp',
    'nvml.cpp',
    'pcie_tree.cpp',
    'plain_xml.cpp',
    'plugin.cpp',
    'survey.cpp',
    'trial.cpp',
    dependencies: [core_dep, hwloc_dep],
    kwargs: plugin_options,
  )
  plugins += discovery_hwloc
endif
