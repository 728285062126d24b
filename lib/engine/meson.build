core_sources += files(
  'directory.cpp',
  'engine.cpp',
  'greeting.cpp',
  'loopback.cpp',
  'matcher.cpp',
  'measure.cpp',
  'pipe.cpp',
  'rails.cpp',
  'receiver.cpp',
  'router.cpp',
  'sender.cpp',
  'stager.cpp',
)
