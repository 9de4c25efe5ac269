/* Einsum's equations. */
#ifndef TENON_OPS_DENSE_EQUATION_H
#define TENON_OPS_DENSE_EQUATION_H

#include "base/str.h"
#include "tensor/shape.h"

enum { TN_NO_ELLIPSIS = -1 };

/* The labels of one operand, or of the result. */
typedef struct tn_subscript {
  int count;
  int ellipsis; /* How many labels precede it, or TN_NO_ELLIPSIS. */
  unsigned char labels[TN_MAX_RANK];
} tn_subscript;

typedef struct tn_equation {
  int operand_count; /* 1 or 2. */
  tn_subscript operands[2];
  tn_subscript result;
} tn_equation;

tn_status *tn_equation_parse(tn_str text, tn_equation *equation);

typedef struct tn_equation_string {
  char text[3 * (TN_MAX_RANK + 3) + 4];
} tn_equation_string;

tn_equation_string tn_equation_text(const tn_equation *equation);

static inline bool tn_subscript_has(const tn_subscript *subscript, unsigned char label) {
  return memchr(subscript->labels, label, (size_t)subscript->count) != NULL;
}

/* If the equation multiplies the last axes of its first operand by the first axes of the second,
 * and leaves the others in order, returns how many axes that sums over; otherwise 0. */
int tn_equation_contracted_suffix(const tn_equation *equation);

#endif
