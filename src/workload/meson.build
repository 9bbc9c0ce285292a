core_sources += files(
  'code.c',
  'cursor.c',
  'evaluate.c',
  'expression.c',
  'lexer.c',
  'operands.c',
  'params.c',
  'parse_actions.c',
  'parse_blocks.c',
  'parser.c',
  'source.c',
  'trace.c',
)
