/* Numbers as results show them: at most three decimals, and the same in every locale. */
#pragma once

#include <glib.h>

/* With no exponent and no trailing zeros: 1234567, 0.25. */
void number_append(GString *text, double number);

/* With exactly `decimals` places, and commas between thousands: 1,234,567.0. */
void number_append_grouped(GString *text, double number, int decimals);

void numbers_sort(double *numbers, size_t count);

/* An empty list of double. */
GArray *numbers_new(void);

/* NAN for an empty list. It sorts the list. */
double numbers_median(GArray *numbers);
