/* The command line. Strings point into argv. */
#ifndef TENON_CLI_OPTIONS_H
#define TENON_CLI_OPTIONS_H

#include <stdbool.h>

typedef struct words {
  char **items;
  int count;
} words;

/* What a picture's darkest and brightest values become. */
typedef struct pixel_range {
  float black, white;
} pixel_range;

typedef struct options {
  bool is_run, is_check; /* Otherwise the command is `show`. */
  const char *model;
  const char *signature, *tags, *save, *labels; /* NULL if not given. */
  words inputs;                                 /* Each NAME=FILE, or FILE. */
  words outputs, inits;
  long top; /* 0 prints every value. */
  pixel_range range;
} options;

/* Exits for --help and --version, and with status 2 for a command line that makes no sense. */
options options_parse(int argc, char **argv);
void options_free(options *o);

#endif
