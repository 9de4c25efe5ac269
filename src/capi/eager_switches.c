/* Settings of a context that concern placement, XLA, steps and metadata. None changes a result. */
#include "capi/eager.h"

void TFE_ContextOptionsSetTfrt(TFE_ContextOptions *options, bool use_tfrt) {
  (void)options;
  (void)use_tfrt;
}

static void accept(const TFE_Context *ctx, unsigned char setting, TF_Status *status) {
  (void)setting;
  tn_report(status, tn_require(ctx, "the context"));
}

void TFE_ContextSetSoftDevicePlacement(TFE_Context *ctx, unsigned char enable, TF_Status *status) {
  accept(ctx, enable, status);
}

void TFE_ContextSetLogDevicePlacement(TFE_Context *ctx, unsigned char enable, TF_Status *status) {
  accept(ctx, enable, status);
}

void TFE_ContextSetRunEagerOpAsFunction(TFE_Context *ctx, unsigned char enable, TF_Status *status) {
  accept(ctx, enable, status);
}

void TFE_ContextSetJitCompileRewrite(TFE_Context *ctx, unsigned char enable, TF_Status *status) {
  accept(ctx, enable, status);
}

void TFE_ContextStartStep(TFE_Context *ctx) {
  (void)ctx;
}

void TFE_ContextEndStep(TFE_Context *ctx) {
  (void)ctx;
}

void TFE_ContextEnableRunMetadata(TFE_Context *ctx) {
  (void)ctx;
}

void TFE_ContextDisableRunMetadata(TFE_Context *ctx) {
  (void)ctx;
}

void TFE_ContextEnableGraphCollection(TFE_Context *ctx) {
  (void)ctx;
}

void TFE_ContextDisableGraphCollection(TFE_Context *ctx) {
  (void)ctx;
}

static void give_nothing(const TFE_Context *ctx, TF_Buffer *buffer, TF_Status *status) {
  tn_status *err = tn_require(ctx, "the context");
  tn_report(status, err ? err : tn_buffer_fill_copy(buffer, tn_str_of("")));
}

void TFE_ContextExportRunMetadata(TFE_Context *ctx, TF_Buffer *buffer, TF_Status *status) {
  give_nothing(ctx, buffer, status);
}

void TFE_GetExecutedOpNames(TFE_Context *ctx, TF_Buffer *buffer, TF_Status *status) {
  give_nothing(ctx, buffer, status);
}
