#include "runtime/input_pipelines.h"

#include "capi/graph.h"
#include "tensorflow/c/c_api_experimental.h"

TF_Operation *TF_MakeFakeIteratorGetNextWithDatasets(TF_Graph *graph, TF_Status *status) {
  tn_graph *locked = tn_lock_graph(graph, status);
  tn_node *get_next = NULL;
  if (locked) tn_unlock_graph(locked, tn_add_fake_pipeline(locked, &get_next), status);
  return (TF_Operation *)get_next;
}

TF_Operation *TF_MakeFileBasedIteratorGetNextWithDatasets(TF_Graph *graph, const char *file_path,
                                                          int batch_size, unsigned char is_mnist,
                                                          TF_Status *status) {
  tn_graph *locked = tn_lock_graph(graph, status);
  if (!locked) return NULL;
  tn_node *get_next = NULL;
  tn_status *err = tn_require(file_path, "file_path");
  if (!err) {
    err = is_mnist ? tn_add_mnist_pipeline(locked, file_path, batch_size, &get_next)
                   : tn_add_imagenet_pipeline(locked, file_path, batch_size, &get_next);
  }
  tn_unlock_graph(locked, err, status);
  return (TF_Operation *)get_next;
}
