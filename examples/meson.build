# Built as users build theirs: against the public header, and with no library.
example_policies = []
foreach name : ['adaptive-ceiling', 'flush-at-switch', 'lazy-flush', 'lazy-unmap', 'local-tlbi',
                'luf', 'rar', 'skip-idle', 'small-mask-ipi', 'tlbi-domains']
  example_policies += shared_module(name, name + '.c',
    name_prefix: '',
    include_directories: public_headers,
    install: true,
    install_dir: get_option('libdir') / 'mmusim',
  )
endforeach
alias_target('example_policies', example_policies)
