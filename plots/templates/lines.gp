set grid xtics ytics linetype 1 linecolor rgb '#E4E4E4'
set pointsize 0.9
