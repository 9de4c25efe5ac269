/* From a file to the tensor that an input of a model takes. */
#ifndef TENON_CLI_INPUT_H
#define TENON_CLI_INPUT_H

#include "model.h"
#include "options.h"

/* The result has the input's dtype and fits its shape. The caller owns it. */
TF_Tensor *input_read(const port *input, const char *path, pixel_range range);

#endif
