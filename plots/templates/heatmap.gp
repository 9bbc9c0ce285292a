# Five steps of viridis, whose lightness rises evenly.
set palette defined (0 '#440154', 1 '#3B528B', 2 '#21918C', 3 '#5EC962', 4 '#FDE725')
set style fill solid noborder
set style textbox opaque noborder margins 0.6, 0.6
set border 0
set cblabel offset 1, 0
cell_text(value) = sprintf(abs(value) < 100 ? '%.3g' : '%.0f', value)
