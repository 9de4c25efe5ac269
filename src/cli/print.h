/* Signatures and tensors as text on standard output. */
#ifndef TENON_CLI_PRINT_H
#define TENON_CLI_PRINT_H

#include "common.h"
#include "model.h"

/* The lines of a file. All zeros stands for no labels. */
typedef struct labels {
  file text;
  char **lines;
  int64_t count;
} labels;

labels labels_read(const char *path);
void labels_free(labels *names);

void print_signature(const signature *s);

/* A heading, then a line for each row along the last axis. Numbers read back exactly. */
void print_tensor(const char *key, const TF_Tensor *tensor);

/* A heading, then for each row its `top` largest values with their positions and labels. */
void print_top(const char *key, const TF_Tensor *tensor, long top, const labels *names);

#endif
