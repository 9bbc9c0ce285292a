# Characters have no room for a grid or for offsets, and tell series apart by letter.
unset grid
set title offset 0, 0
set tics in scale 0
set for [series = 1:9] style line series linetype series pointtype series
