/*
 * Draws a chart through gnuplot. The script holds its data and names no file, and a user's text
 * reaches it only through gnuplot_append_text(), because gnuplot runs commands from backquotes,
 * from whatever follows a string that ends early, and from file names.
 */
#pragma once

#include "report/plot/chart.h"

enum picture_format { PICTURE_SVG, PICTURE_PNG, PICTURE_PDF, PICTURE_TEXT };

#define PICTURE_WORDS "svg|png|pdf|txt"

/* A script that writes the picture to standard output. */
void gnuplot_append_script(GString *script, const struct chart *chart, enum picture_format format);

/* For other figures: a page of so many characters in the common style, and a shipped template. */
void gnuplot_append_page(GString *script, int columns, int rows, enum picture_format format);
void gnuplot_append_template(GString *script, const char *name);

/* Fails with what to install, unless gnuplot is there. */
bool gnuplot_require(GError **error);

/* Runs the script, and returns the picture. */
GBytes *gnuplot_run(const char *script, GError **error);

/* A quoted string that gnuplot shows as it is. A tick's label is a format, and short. */
void gnuplot_append_text(GString *script, const char *text, bool is_tick);

/* The characters for which gnuplot makes room. */
int gnuplot_text_width(const char *text);

void gnuplot_append_number(GString *script, double number);
