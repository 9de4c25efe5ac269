#include "options.h"

#include <getopt.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common.h"
#include "tenon/tenon.h"

enum { EXIT_USAGE = 2, DEFAULT_TOP = 5 };

static const char HELP[] =
    "Usage: tenon show MODEL [--tags TAGS]\n"
    "       tenon check MODEL [--tags TAGS] [--signature KEY] [--output NAME]\n"
    "       tenon run MODEL [NAME=]FILE... [OPTION...]\n"
    "       tenon bench MODEL [[NAME=]FILE...] [OPTION...]\n"
    "\n"
    "MODEL is a SavedModel folder or a GraphDef file. A FILE is a .npy array or a JPEG or PNG\n"
    "picture; a string input also takes any other file, whole. - is standard input.\n"
    "\n"
    "  --signature KEY    the signature to run (default: serving_default, or the only one)\n"
    "  --tags A,B         the SavedModel's tags (default: its only set, or serve)\n"
    "  --output NAME      fetch only this output or tensor; may be repeated\n"
    "  --init OP          run this operation first; may be repeated\n"
    "  --range LOW,HIGH   the values of black and white in pictures (default: 0,255)\n"
    "  --top K            print the K largest values of each row, with their positions\n"
    "  --labels FILE      name those positions, one label a line\n"
    "  --save FOLDER      write each output as FOLDER/NAME.npy\n"
    "  --batch N          bench: the batch size of the inputs that it makes up (default: 1)\n"
    "  --runs N           bench: how many runs to time (default: two seconds' worth)\n"
    "  --trace FILE       bench: write a run's steps as a trace for Perfetto\n"
    "  --help, --version\n";

static const struct option OPTIONS[] = {
    {"signature", required_argument, NULL, 's'}, {"tags", required_argument, NULL, 't'},
    {"output", required_argument, NULL, 'o'},    {"init", required_argument, NULL, 'i'},
    {"range", required_argument, NULL, 'r'},     {"top", required_argument, NULL, 'k'},
    {"labels", required_argument, NULL, 'l'},    {"save", required_argument, NULL, 'w'},
    {"batch", required_argument, NULL, 'b'},     {"runs", required_argument, NULL, 'n'},
    {"trace", required_argument, NULL, 'p'},     {"help", no_argument, NULL, 'h'},
    {"version", no_argument, NULL, 'v'},         {0},
};

/* `problem` is NULL if it has been told already. */
static _Noreturn void misuse(const char *problem) {
  if (problem) fprintf(stderr, "tenon: %s\n", problem);
  fputs("Try 'tenon --help'.\n", stderr);
  exit(EXIT_USAGE);
}

static void add_word(words *list, char *word) {
  list->items = allocated(realloc(list->items, (list->count + 1) * sizeof *list->items));
  list->items[list->count++] = word;
}

static long parse_count(const char *text, const char *option) {
  char *end;
  long count = strtol(text, &end, 10);
  if (*end || count < 1) {
    fprintf(stderr, "tenon: %s takes a whole number above 0\n", option);
    misuse(NULL);
  }
  return count;
}

static pixel_range parse_range(const char *text) {
  char *comma, *end;
  pixel_range range = {.black = strtof(text, &comma)};
  if (comma != text && *comma == ',') {
    range.white = strtof(comma + 1, &end);
    if (end != comma + 1 && !*end && isfinite(range.white - range.black)) return range;
  }
  misuse("--range takes two numbers, such as 0,1 or -1,1");
}

static void set_option(options *o, int letter, char *value) {
  switch (letter) {
    case 's':
      o->signature = value;
      break;
    case 't':
      o->tags = value;
      break;
    case 'o':
      add_word(&o->outputs, value);
      break;
    case 'i':
      add_word(&o->inits, value);
      break;
    case 'r':
      o->range = parse_range(value);
      break;
    case 'k':
      o->top = parse_count(value, "--top");
      break;
    case 'b':
      o->batch = parse_count(value, "--batch");
      break;
    case 'n':
      o->runs = parse_count(value, "--runs");
      break;
    case 'p':
      o->trace = value;
      break;
    case 'l':
      o->labels = value;
      break;
    case 'w':
      o->save = value;
      break;
    case 'h':
      fputs(HELP, stdout);
      exit(EXIT_SUCCESS);
    case 'v':
      printf("tenon %s (TensorFlow C API %s)\n", TenonVersion(), TF_Version());
      exit(EXIT_SUCCESS);
    default:
      misuse(NULL);
  }
}

static command parse_command(const char *text) {
  static const char *const names[] = {
      [SHOW] = "show", [CHECK] = "check", [RUN] = "run", [BENCH] = "bench"};
  for (command c = SHOW; c < COMMAND_COUNT; c++) {
    if (strcmp(text, names[c]) == 0) return c;
  }
  misuse("the commands are show, check, run and bench");
}

options options_parse(int argc, char **argv) {
  options o = {.batch = 1, .range = {0, 255}};
  for (int letter; (letter = getopt_long(argc, argv, "h", OPTIONS, NULL)) != -1;) {
    set_option(&o, letter, optarg);
  }
  o.command = parse_command(optind < argc ? argv[optind++] : "");
  if (optind == argc) misuse("name a model: a SavedModel folder or a GraphDef file");
  o.model = argv[optind++];
  o.inputs = (words){argv + optind, argc - optind};
  if ((o.command == SHOW || o.command == CHECK) && o.inputs.count)
    misuse("show and check take one model");
  if (o.labels && !o.top) o.top = DEFAULT_TOP;
  return o;
}

void options_free(options *o) {
  free(o->outputs.items);
  free(o->inits.items);
}
