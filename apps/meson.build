subdir('fairlead')
