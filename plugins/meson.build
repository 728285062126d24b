subdir('cost')
