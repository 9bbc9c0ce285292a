#pragma once

/* Negative, zero or positive, for a function that orders. A difference could overflow. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
