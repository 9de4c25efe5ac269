/* The header's inline string functions, for bindings that can only call exported ones. */
#include "tensor/string.h"
#include "tensorflow/c/tf_tstring.h"

_Static_assert(sizeof(TF_TString) == sizeof(tn_string), "tensors hold TF_TStrings");

void TF_StringInit(TF_TString *string) {
  TF_TString_Init(string);
}

void TF_StringCopy(TF_TString *string, const char *text, size_t size) {
  TF_TString_Copy(string, text, size);
}

void TF_StringAssignView(TF_TString *string, const char *text, size_t size) {
  TF_TString_AssignView(string, text, size);
}

const char *TF_StringGetDataPointer(const TF_TString *string) {
  return TF_TString_GetDataPointer(string);
}

TF_TString_Type TF_StringGetType(const TF_TString *string) {
  return TF_TString_GetType(string);
}

size_t TF_StringGetSize(const TF_TString *string) {
  return TF_TString_GetSize(string);
}

size_t TF_StringGetCapacity(const TF_TString *string) {
  return TF_TString_GetCapacity(string);
}

void TF_StringDealloc(TF_TString *string) {
  TF_TString_Dealloc(string);
}
