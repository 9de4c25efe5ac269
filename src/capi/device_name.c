/* Device names: "/job:J/replica:R/task:T/device:TYPE:N" with any part left out, or "TYPE:N". */
#include "capi/eager.h"

typedef struct device_name {
  tn_str job;
  tn_str replica;
  tn_str task;
  tn_str type;
  tn_str index;
} device_name;

static bool is_word(tn_str text) {
  return tn_node_name_is_valid(text) && text.data[0] > '9';
}

static bool is_index(tn_str text) {
  int64_t index;
  return tn_str_is(text, "*") || (tn_str_to_int(text, &index) && index >= 0);
}

static bool read_part(tn_str part, device_name *name) {
  tn_str key = tn_str_cut(&part, ':');
  if (tn_str_is(key, "job")) {
    name->job = part;
    return tn_str_is(part, "*") || is_word(part);
  }
  if (tn_str_is(key, "replica") || tn_str_is(key, "task")) {
    *(key.data[0] == 'r' ? &name->replica : &name->task) = part;
    return is_index(part);
  }
  bool is_long_form = tn_str_is(key, "device");
  name->type = is_long_form ? tn_str_cut(&part, ':') : key;
  name->index = part.data ? part : tn_str_of("*");
  if (tn_str_is(name->type, "cpu")) name->type = tn_str_of("CPU");
  if (tn_str_is(name->type, "gpu")) name->type = tn_str_of("GPU");
  return is_word(name->type) && is_index(name->index) && (is_long_form || part.data);
}

static tn_status *parse(const char *text, device_name *name) {
  *name = (device_name){0};
  for (tn_str rest = tn_str_of(text ? text : ""); rest.data;) {
    tn_str part = tn_str_cut(&rest, '/');
    if (part.size == 0 || read_part(part, name)) continue;
    return tn_invalid("'%s' is not a device's name, as \"/device:CPU:0\" is", text);
  }
  return NULL;
}

tn_status *tn_device_name_parse(const char *name, tn_arena *arena, const char **full_name) {
  device_name parts;
  TN_TRY(parse(name, &parts));
  tn_bytes text = {0};
  if (parts.job.size) tn_bytes_printf(&text, "/job:%.*s", TN_STR_ARGS(parts.job));
  if (parts.replica.size) tn_bytes_printf(&text, "/replica:%.*s", TN_STR_ARGS(parts.replica));
  if (parts.task.size) tn_bytes_printf(&text, "/task:%.*s", TN_STR_ARGS(parts.task));
  if (parts.type.size) {
    tn_bytes_printf(&text, "/device:%.*s:%.*s", TN_STR_ARGS(parts.type), TN_STR_ARGS(parts.index));
  }
  const char *copy = text.size ? tn_arena_string(arena, tn_bytes_str(&text)) : "";
  tn_status *err = copy ? tn_bytes_check(&text) : tn_out_of_memory();
  tn_bytes_free(&text);
  if (!err) *full_name = copy;
  return err;
}

tn_status *tn_check_device(const TFE_Context *context, const char *name) {
  TN_TRY(tn_require(context, "the context"));
  device_name parts;
  int64_t index = 0;
  TN_TRY(parse(name, &parts));
  tn_str_to_int(parts.index, &index);
  bool is_cpu = parts.type.size == 0 || tn_str_is(parts.type, "CPU");
  if (is_cpu && index < context->eager.engine.cpu_devices) return NULL;
  return tn_invalid("there is no device '%s'; TFE_ContextListDevices lists those that there are",
                    name);
}
