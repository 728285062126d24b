# The copies lie in the build tree as they do under a prefix.
foreach machine : [
  'cxl-pod', 'dgx-2', 'dgx-a100', 'dgx-gh200', 'dgx-h100', 'helios', 'nvl72', 'nvlink-mesh', 'pcie-box',
]
  configure_file(input: machine + '.toml', output: '@PLAINNAME@', copy: true, install_dir: 'share/fairlead/machines')
endforeach
