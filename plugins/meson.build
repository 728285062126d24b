subdir('cost')
subdir('report')
subdir('rules')
