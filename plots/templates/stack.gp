set grid ytics linetype 1 linecolor rgb '#E4E4E4'
set style fill solid border rgb 'white'
set for [part = 1:9] style line part linewidth 0.5
