/* The command line. Strings point into argv. */
#ifndef TENON_CLI_OPTIONS_H
#define TENON_CLI_OPTIONS_H

typedef struct words {
  char **items;
  int count;
} words;

/* What a picture's darkest and brightest values become. */
typedef struct pixel_range {
  float black, white;
} pixel_range;

typedef enum command { SHOW, CHECK, RUN, BENCH, COMMAND_COUNT } command;

typedef struct options {
  command command;
  const char *model;
  const char *signature, *tags, *save, *labels, *trace; /* NULL if not given. */
  words inputs;                                         /* Each NAME=FILE, or FILE. */
  words outputs, inits;
  long top;  /* 0 prints every value. */
  long runs; /* 0 fills the usual time. */
  long batch;
  pixel_range range;
} options;

/* Exits for --help and --version, and with status 2 for a command line that makes no sense. */
options options_parse(int argc, char **argv);
void options_free(options *o);

#endif
