report_sources = files(
  'charts.cpp',
  'command.cpp',
  'comparison.cpp',
  'figures.cpp',
  'findings.cpp',
  'html.cpp',
  'json.cpp',
  'reader.cpp',
  'run.cpp',
  'sections.cpp',
  'text.cpp',
)
