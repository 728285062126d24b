subdir('cost')
subdir('report')
subdir('rules')
subdir('hwloc')
