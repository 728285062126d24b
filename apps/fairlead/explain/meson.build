# These follow millions of messages, so unlike the rest of the command they are optimised.
explain_replay = static_library('explain-replay', 'rank_routes.cpp', 'replay.cpp', 'waves.cpp',
  include_directories: include_directories('..'),
  dependencies: headers_dep,
)
explain_sources = files(
  'algorithms.cpp',
  'command.cpp',
  'drawing.cpp',
  'figures.cpp',
  'json.cpp',
  'question.cpp',
  'routes.cpp',
  'svg.cpp',
  'text.cpp',
)
