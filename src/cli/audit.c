#include "audit.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common.h"
#include "model.h"

enum { EXIT_MISSING_OPS = 3 };

static const char *next_field(char **line) {
  const char *field = strsep(line, "\t");
  return field ? field : "";
}

/* Prints the library's lines under a heading for each signature, and returns their number. */
static int print_missing(char *lines, const char *wanted_signature) {
  const char *heading = NULL;
  int count = 0;
  for (char *line; (line = strsep(&lines, "\n")) && *line;) {
    const char *key = next_field(&line), *op = next_field(&line), *problem = next_field(&line);
    if (*key && wanted_signature && strcmp(key, wanted_signature) != 0) continue;
    if (!heading || strcmp(key, heading) != 0)
      printf("%s%s lacks\n", *key ? "signature " : "the model", key);
    printf("  %-28s  %-10s  %s\n", op, problem, next_field(&line));
    heading = key;
    count++;
  }
  return count;
}

int audit_model(const options *o) {
  char *lines =
      model_missing_ops(o->model, o->tags, (const char *const *)o->outputs.items, o->outputs.count);
  int count = print_missing(lines, o->signature);
  free(lines);
  if (count > 0) return EXIT_MISSING_OPS;

  /* Loading finds what else can be wrong: a damaged checkpoint, a lost asset, an invalid node. */
  model m = model_load(o->model, o->tags);
  if (o->signature) model_signature(&m, o->signature);
  model_free(&m);
  puts("the model loads, and no op is missing");
  return EXIT_SUCCESS;
}
