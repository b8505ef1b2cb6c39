// Runs one signature of an export through TensorFlow's C API, as TF Serving does.
//   serve EXPORT IMAGE_OP LANDMARKS_OP OUTPUT_OP BATCH SIDE
// Reads in0, in1, ... and landmarks, and writes out0, out1, ... SIDE is 0 for encoded images.
// An op is name:index. LANDMARKS_OP is - for a signature that takes none.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tensorflow/c/c_api.h"

static char content[1 << 20];

static FILE *numbered(const char *prefix, int number, const char *mode) {
  char name[32];
  snprintf(name, sizeof name, "%s%d", prefix, number);
  return fopen(name, mode);
}

static void check(TF_Status *status) {
  if (TF_GetCode(status) == TF_OK) return;
  puts(TF_Message(status));
  exit(1);
}

int main(int argc, char **argv) {
  const int batch = atoi(argv[5]), side = atoi(argv[6]);
  const size_t each = side ? (size_t)side * side * 3 : sizeof(TF_TString);
  const char *tag = "serve";
  TF_Status *status = TF_NewStatus();
  TF_Graph *graph = TF_NewGraph();
  TF_Session *session = TF_LoadSessionFromSavedModel(TF_NewSessionOptions(), NULL, argv[1], &tag,
                                                     1, graph, NULL, status);
  check(status);

  int64_t image_shape[] = {batch, side, side, 3}, landmarks_shape[] = {batch, 5, 2};
  TF_Tensor *result, *values[] = {
      TF_AllocateTensor(side ? TF_UINT8 : TF_STRING, image_shape, side ? 4 : 1, batch * each),
      TF_AllocateTensor(TF_FLOAT, landmarks_shape, 3, batch * 10 * sizeof(float))};
  fread(TF_TensorData(values[1]), sizeof(float), batch * 10, fopen("landmarks", "rb"));
  for (int n = 0; n < batch; n++) {
    void *slot = (char *)TF_TensorData(values[0]) + n * each;
    size_t length = fread(content, 1, sizeof content, numbered("in", n, "rb"));
    if (side) {
      memcpy(slot, content, each);
    } else {
      TF_StringInit(slot);
      TF_StringCopy(slot, content, length);
    }
  }

  TF_Output ops[3];
  for (int n = 0; n < 3; n++) {
    const char *name = strtok(argv[2 + n], ":"), *index = strtok(NULL, ":");
    ops[n] = (TF_Output){TF_GraphOperationByName(graph, name), index ? atoi(index) : 0};
  }
  TF_SessionRun(session, NULL, ops, values, ops[1].oper ? 2 : 1, ops + 2, &result, 1, NULL, 0, NULL, status);
  check(status);
  for (int n = 0; n < batch; n++) {
    const void *slot = (char *)TF_TensorData(result) + n * each;
    fwrite(side ? slot : TF_StringGetDataPointer(slot), 1, side ? each : TF_StringGetSize(slot),
           numbered("out", n, "wb"));
  }
  return 0;
}
