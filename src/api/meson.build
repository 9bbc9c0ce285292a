libmmusim = shared_library('mmusim', 'mmusim.c',
  dependencies: core,
  gnu_symbol_visibility: 'hidden',
  link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'exports.map',
  link_depends: 'exports.map',
  soversion: 0,
  install: true,
)
installed_targets += libmmusim
install_headers('../../include/mmusim/mmusim.h', '../../include/mmusim/policy.h', subdir: 'mmusim')

# Named by its flags, so that a user needs none of the libraries behind it.
import('pkgconfig').generate(
  name: 'mmusim',
  description: 'Multicore MMU and TLB simulator',
  libraries: ['-L${libdir}', '-lmmusim'],
)
