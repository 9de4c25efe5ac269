/* Loads a SavedModel, finds its tensors by the signature's keys, and classifies a drawn square. */
#include "check.h"
#include "tenon/tenon.h"

enum { SQUARE = 1 }; /* Its line in examples/shapes/labels.txt. */

static TF_Tensor *draw_square(const TenonTensorInfo *info) {
  int64_t side = info->dims[1], channels = info->dims[3];
  size_t count = (size_t)(side * side * channels);
  TF_Tensor *picture =
      TF_AllocateTensor(TF_FLOAT, (int64_t[]){1, side, side, channels}, 4, count * sizeof(float));
  expect(picture != NULL, "out of memory");
  float *pixel = TF_TensorData(picture);
  for (int64_t y = 0; y < side; y++) {
    for (int64_t x = 0; x < side; x++) {
      bool is_inside = llabs(2 * x - side) < side / 2 && llabs(2 * y - side) < side / 2;
      for (int64_t c = 0; c < channels; c++) *pixel++ = is_inside ? 0 : 255;
    }
  }
  return picture;
}

int main(void) {
  TF_Status *status = TF_NewStatus();
  TF_Graph *graph = TF_NewGraph();
  TF_SessionOptions *options = TF_NewSessionOptions();
  const char *tag = "serve";
  TF_Session *session = TF_LoadSessionFromSavedModel(options, NULL, "examples/shapes/model", &tag,
                                                     1, graph, NULL, status);
  check(status);

  const TenonSignature *signature = TenonSessionFindSignature(session, "serving_default", status);
  check(status);
  TF_Output input = TenonSignatureFindInput(signature, "pixels", status);
  check(status);
  TF_Output output = TenonSignatureFindOutput(signature, NULL, status); /* Its only one. */
  check(status);

  TF_Tensor *picture = draw_square(&signature->inputs[0]), *result = NULL;
  TF_SessionRun(session, NULL, &input, &picture, 1, &output, &result, 1, NULL, 0, NULL, status);
  check(status);
  const float *chances = TF_TensorData(result);
  for (int i = 0; i < TF_Dim(result, 1); i++) printf("class %d: %.3f\n", i, chances[i]);
  expect(chances[SQUARE] > 0.5F, "the model should have seen a square");

  TF_DeleteTensor(picture);
  TF_DeleteTensor(result);
  TF_DeleteSession(session, status);
  TF_DeleteSessionOptions(options);
  TF_DeleteGraph(graph);
  TF_DeleteStatus(status);
  return 0;
}
