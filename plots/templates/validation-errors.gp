set lmargin at screen 0.48
set rmargin at screen 0.99
set title 'The error of each row, and in grey its tolerance'.stage
set xtics rotate by 90 right scale 0
set ytics autofreq format '%g'
set xrange [0:rows + 1]
set yrange [-1.1 * widest:1.1 * widest]
unset xlabel
set ylabel 'error (%)'
set xzeroaxis linetype 1 linecolor rgb '#555555'
set style fill solid noborder
unset key
plot $fitted using 1:(0):(0.4):5 with boxxyerror linecolor rgb '#E4E4E4', \
    $predicted using 1:(0):(0.4):5 with boxxyerror linecolor rgb '#E4E4E4', \
    $fitted using 1:4 with points linestyle 1, \
    $predicted using 1:4 with points linestyle 2
