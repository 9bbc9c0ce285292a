# The columns are the row's number, measured, simulated, error and tolerance.
set lmargin at screen 0.08
set rmargin at screen 0.40
set bmargin at screen 0.25 * lower
set tmargin at screen 0.92 * lower
# Under the errors of the machines left out, these must not pass for the same.
stage = lower < 1 ? ', after the fit' : ''
set title 'Simulated against measured'.stage
set logscale xy
set format xy '%.0e'
set xrange [least / 3.0:most * 3.0]
set yrange [least / 3.0:most * 3.0]
if (most > 1e6 * least) { set xtics 1000; set ytics 1000 }
set xlabel "measured, in each row's own unit"
set ylabel 'simulated'
set key top left
plot x linecolor rgb '#BBBBBB' title 'equal', \
    $fitted using 2:3 with points linestyle 1 title 'fitted', \
    $predicted using 2:3 with points linestyle 2 title 'predicted'
unset logscale
