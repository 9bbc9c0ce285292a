# Okabe and Ito's colours, which stay apart under colour blindness. Each series also has its own
# mark, and the marks are open, so that equal values show through one another.
set style line 1 linecolor rgb '#0072B2' linewidth 2 pointtype 6
set style line 2 linecolor rgb '#D55E00' linewidth 2 pointtype 2
set style line 3 linecolor rgb '#009E73' linewidth 2 pointtype 4
set style line 4 linecolor rgb '#CC79A7' linewidth 2 pointtype 8
set style line 5 linecolor rgb '#E69F00' linewidth 2 pointtype 12
set style line 6 linecolor rgb '#56B4E9' linewidth 2 pointtype 10
set style line 7 linecolor rgb '#000000' linewidth 2 pointtype 1
set style line 8 linecolor rgb '#F0E442' linewidth 2 pointtype 14
set style line 9 linecolor rgb '#999999' linewidth 2 pointtype 3
# The intervals on bars.
set style line 10 linecolor rgb '#333333' linewidth 1

set border 3 linecolor rgb '#555555'
set tics nomirror out scale 0.6, 0 textcolor rgb '#333333'
# An error bar blanks this much around its point, and 0 would mean the default.
set pointintervalbox 0.01
set title offset 0, -0.6
set key Left reverse samplen 2.5 width 1
