set grid ytics linetype 1 linecolor rgb '#E4E4E4'
set style fill solid noborder
