install_data('mmusim.bash',
  rename: 'mmusim',
  install_dir: get_option('datadir') / 'bash-completion' / 'completions',
)
foreach folder : ['docs', 'plots']
  install_subdir('..' / folder, install_dir: get_option('datadir') / 'doc' / 'mmusim')
endforeach

# The program writes the rest itself, which a cross build cannot ask of it.
if meson.is_cross_build()
  subdir_done()
endif

foreach kind : ['experiment', 'machine', 'kernel']
  installed_targets += custom_target(
    output: kind + '.schema.json',
    command: [mmusim, 'list', 'schema', kind],
    capture: true,
    install: true,
    install_dir: get_option('datadir') / 'mmusim',
  )
endforeach

installed_targets += custom_target(
  output: 'mmusim.1',
  command: [find_program('../tools/man_page.py'), mmusim],
  capture: true,
  install: true,
  install_dir: get_option('mandir') / 'man1',
)
