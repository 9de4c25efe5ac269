/* Boxes as the suppression ops compare them. */
#ifndef TENON_OPS_IMAGE_BOX_H
#define TENON_OPS_IMAGE_BOX_H

#include <stddef.h>

#include "base/status.h"

enum { TN_BOX_NUMBERS = 4 }; /* y and x of one corner, then of the opposite one. */

typedef struct tn_box {
  float top, left, bottom, right;
  float area;
} tn_box;

static inline float tn_lesser(float a, float b) {
  return b < a ? b : a;
}

static inline float tn_greater(float a, float b) {
  return a < b ? b : a;
}

static inline tn_box tn_box_of(const float *corners) {
  tn_box box = {tn_lesser(corners[0], corners[2]), tn_lesser(corners[1], corners[3]),
                tn_greater(corners[0], corners[2]), tn_greater(corners[1], corners[3]), 0};
  box.area = (box.bottom - box.top) * (box.right - box.left);
  return box;
}

/* The intersection over the union; 0 if either box is empty. */
static inline float tn_box_overlap(const tn_box *a, const tn_box *b) {
  if (a->area <= 0 || b->area <= 0) return 0;
  float height = tn_lesser(a->bottom, b->bottom) - tn_greater(a->top, b->top);
  float width = tn_lesser(a->right, b->right) - tn_greater(a->left, b->left);
  float shared = tn_greater(height, 0) * tn_greater(width, 0);
  return shared / (a->area + b->area - shared);
}

static inline tn_status *tn_check_iou_threshold(float threshold) {
  return threshold >= 0 && threshold <= 1 ? NULL : tn_invalid("iou_threshold must lie in [0, 1]");
}

#endif
