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
    "  --help, --version\n";

static const struct option OPTIONS[] = {
    {"signature", required_argument, NULL, 's'},
    {"tags", required_argument, NULL, 't'},
    {"output", required_argument, NULL, 'o'},
    {"init", required_argument, NULL, 'i'},
    {"range", required_argument, NULL, 'r'},
    {"top", required_argument, NULL, 'k'},
    {"labels", required_argument, NULL, 'l'},
    {"save", required_argument, NULL, 'w'},
    {"help", no_argument, NULL, 'h'},
    {"version", no_argument, NULL, 'v'},
    {0},
};

/* `problem` is NULL if getopt has already told it. */
static _Noreturn void misuse(const char *problem) {
  if (problem) fprintf(stderr, "tenon: %s\n", problem);
  fputs("Try 'tenon --help'.\n", stderr);
  exit(EXIT_USAGE);
}

static void add_word(words *list, char *word) {
  list->items = allocated(realloc(list->items, (list->count + 1) * sizeof *list->items));
  list->items[list->count++] = word;
}

static long parse_top(const char *text) {
  char *end;
  long top = strtol(text, &end, 10);
  if (*end || top < 1) misuse("--top takes a whole number above 0");
  return top;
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
      o->top = parse_top(value);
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

options options_parse(int argc, char **argv) {
  options o = {.range = {0, 255}};
  for (int letter; (letter = getopt_long(argc, argv, "h", OPTIONS, NULL)) != -1;) {
    set_option(&o, letter, optarg);
  }
  const char *command = optind < argc ? argv[optind++] : "";
  o.is_run = strcmp(command, "run") == 0;
  o.is_check = strcmp(command, "check") == 0;
  if (!o.is_run && !o.is_check && strcmp(command, "show") != 0)
    misuse("the commands are show, check and run");
  if (optind == argc) misuse("name a model: a SavedModel folder or a GraphDef file");
  o.model = argv[optind++];
  o.inputs = (words){argv + optind, argc - optind};
  if (!o.is_run && o.inputs.count) misuse("show and check take one model");
  if (o.labels && !o.top) o.top = DEFAULT_TOP;
  return o;
}

void options_free(options *o) {
  free(o->outputs.items);
  free(o->inits.items);
}
