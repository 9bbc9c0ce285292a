# The columns are the study's place, its error, that of its worst row, and its architecture.
# The axis is the logarithm of the larger figure over the smaller, so that it has room for 0%.
ratio(percent) = 1 + percent / 100.0
set lmargin at screen 0.08
set rmargin at screen 0.99
set bmargin at screen lower + 0.33 * (1 - lower)
set tmargin at screen lower + 0.92 * (1 - lower)
set title sprintf('Each machine left out of the fit: the median study is off by %.0f%%', median) \
    font ',14'
set logscale y
set xrange [0.3:studies + 0.7]
set yrange [1:1.15 * ratio(worst)]
set xtics rotate by 90 right scale 0
set ytics ('0' 1)
do for [percent in '25 50 100 200 500 1000 2000 5000'] { set ytics add (percent ratio(percent)) }
set ylabel 'error (%); half and double are both 100'
set grid ytics linetype 1 linecolor rgb '#E4E4E4'
set style fill solid noborder
set key top left maxrows 4
names = 'several RISC-V arm64 POWER x86'
style(family) = family < 0 ? 9 : word('3 1 4 5', family + 1) + 0
plot for [family in '0 1 2 3 -1'] $studies \
        using 1:($4 == family + 0 ? 1 : NaN):($1 - 0.4):($1 + 0.4):(1):(ratio($2)) \
        with boxxyerror linestyle style(family + 0) title word(names, family + 2), \
    $studies using 1:(ratio($3)) with points linestyle 10 pointtype 6 pointsize 0.6 \
        title 'worst row', \
    ratio(median) linestyle 10 dashtype 2 title 'median study'
unset grid
unset logscale
set xtics autofreq norotate center scale 0.6, 0
set ytics autofreq
set title font ''
set key maxrows auto
