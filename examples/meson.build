# Built as users build theirs: against the public header, and with no library.
example_policies = []
foreach name : ['adaptive-ceiling', 'flush-at-switch', 'lazy-unmap', 'local-tlbi', 'luf',
                'skip-idle']
  example_policies += shared_module(name, name + '.c',
    name_prefix: '',
    include_directories: public_headers,
    install: true,
    install_dir: get_option('libdir') / 'mmusim',
  )
endforeach
