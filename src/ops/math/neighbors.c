/* NearestNeighbors: the centres that are nearest to each point, by squared Euclidean distance. */
#include <math.h>

#include "base/integer.h"
#include "compute/gemm.h"
#include "ops/math/common.h"

enum { BLOCK = 32 }; /* Points whose products with every centre are held at once. */

typedef struct neighbor {
  float distance;
  int64_t index;
} neighbor;

typedef struct search {
  const float *points, *centers, *center_norms;
  int64_t point_count, center_count, depth, k;
  float *products; /* Per worker: [BLOCK, center_count]. */
  neighbor *heaps; /* Per worker: k, the farthest on top. */
  int64_t *indices;
  float *distances;
} search;

static float squared_norm(const float *vector, int64_t depth) {
  float sum = 0;
#pragma omp simd reduction(+ : sum)
  for (int64_t i = 0; i < depth; i++) sum += vector[i] * vector[i];
  return sum;
}

static bool is_farther(neighbor a, neighbor b) {
  return a.distance > b.distance || (a.distance == b.distance && a.index > b.index);
}

/* Puts `item` where the subtree at `at` had its top, and lets it sink. */
static void sink(neighbor *heap, int64_t size, int64_t at, neighbor item) {
  for (int64_t child = 2 * at + 1; child < size; at = child, child = 2 * at + 1) {
    if (child + 1 < size && is_farther(heap[child + 1], heap[child])) child++;
    if (!is_farther(heap[child], item)) break;
    heap[at] = heap[child];
  }
  heap[at] = item;
}

static void choose_nearest(const search *job, int64_t point, const float *products,
                           neighbor *heap) {
  const int64_t k = job->k;
  const float norm = squared_norm(job->points + point * job->depth, job->depth);
  for (int64_t i = 0; i < job->center_count; i++) {
    const neighbor item = {norm - 2 * products[i] + job->center_norms[i], i};
    if (i < k) {
      sink(heap, k, k - 1 - i, item);
    } else if (item.distance < heap[0].distance) {
      sink(heap, k, 0, item);
    }
  }
  for (int64_t last = k - 1; last >= 0; last--) {
    job->indices[point * k + last] = heap[0].index;
    job->distances[point * k + last] = heap[0].distance;
    sink(heap, last, 0, heap[last]);
  }
}

static void search_blocks(void *context, int64_t begin, int64_t end, int worker) {
  const search *job = context;
  const int64_t centers = job->center_count, depth = job->depth;
  float *products = job->products + centers * BLOCK * worker;
  for (int64_t first = begin * BLOCK; first < end * BLOCK; first += BLOCK) {
    const int64_t count = tn_min(BLOCK, job->point_count - first);
    const tn_dots dots = {.few = {job->points + first * depth, count, depth, centers},
                          .many = {job->centers, centers, depth, 1},
                          .depth = depth,
                          .output = products};
    tn_dots_run(tn_cpu_isa(), 1, &dots);
    for (int64_t i = 0; i < count; i++) {
      choose_nearest(job, first + i, products + i * centers, job->heaps + job->k * worker);
    }
  }
}

static tn_status *neighbors_run(tn_call *c) {
  const tn_tensor *points, *centers;
  int64_t k;
  TN_TRY(tn_input_ranked(c, 0, 2, "points", &points));
  TN_TRY(tn_input_ranked(c, 1, 2, "centers", &centers));
  TN_TRY(tn_input_count(c, 2, "k", &k));
  if (points->shape.dims[1] != centers->shape.dims[1]) {
    return tn_invalid("points %s and centers %s must have equally many columns",
                      tn_shape_text(&points->shape).text, tn_shape_text(&centers->shape).text);
  }
  search job = {.points = points->data,
                .centers = centers->data,
                .point_count = points->shape.dims[0],
                .center_count = centers->shape.dims[0],
                .depth = points->shape.dims[1],
                .k = tn_min(k, centers->shape.dims[0])};
  tn_tensor *indices, *distances;
  TN_TRY(tn_output(c, 0, TN_INT64, TN_SHAPE(job.point_count, job.k), &indices));
  TN_TRY(tn_output(c, 1, TN_FLOAT, &indices->shape, &distances));
  if (indices->count == 0) return NULL;

  float *norms;
  const size_t workers = (size_t)c->threads;
  TN_TRY(tn_scratch(c, job.center_count, sizeof *norms, &norms));
  TN_TRY(tn_scratch(c, job.center_count, workers * BLOCK * sizeof(float), &job.products));
  TN_TRY(tn_scratch(c, job.k, workers * sizeof(neighbor), &job.heaps));
  for (int64_t i = 0; i < job.center_count; i++) {
    norms[i] = squared_norm(job.centers + i * job.depth, job.depth);
  }
  job.center_norms = norms;
  job.indices = indices->data;
  job.distances = distances->data;
  const double cost = BLOCK * (double)job.center_count * (2 + (double)job.depth / 16);
  tn_parallel_for(c->threads, tn_divide_up(job.point_count, BLOCK), tn_grain_for(cost),
                  search_blocks, &job);
  return NULL;
}

const tn_op tn_neighbors_ops[] = {
    {.name = "NearestNeighbors", .run = neighbors_run, .flags = TN_PURE},
    {0},
};
