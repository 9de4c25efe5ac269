/* `tenon check`: whether a model will run. */
#ifndef TENON_CLI_AUDIT_H
#define TENON_CLI_AUDIT_H

#include "options.h"

/* Prints the verdict, and returns the exit status. */
int audit_model(const options *o);

#endif
