core_sources += files(
  'csv.c',
  'error.c',
  'heap.c',
  'host_memory.c',
  'json.c',
  'memory_file.c',
  'number.c',
  'output.c',
  'parallel.c',
  'pool.c',
  'shipped.c',
  'suggest.c',
  'text.c',
  'text_reader.c',
  'units.c',
  'words.c',
)
core_sources += custom_target('shipped_files',
  output: 'shipped_files.c',
  depfile: 'shipped_files.d',
  command: [find_program('../../tools/embed.py'), meson.project_source_root(), '@OUTPUT@', '@DEPFILE@'],
)
core_dependencies += dependency('jansson', version: '>=2.13')
