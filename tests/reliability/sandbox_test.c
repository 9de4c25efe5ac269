/* What an untrusted model cannot do. Each test works in a folder of its own, where "model" is the
 * model's folder, "scratch" the sandbox's, and "outside" stands for everything else. */
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/pool.h"
#include "base/scope.h"
#include "formats/checkpoint_writer.h"
#include "models.h"
#include "tensorflow/c/c_api_experimental.h"

enum { MEGABYTE = 1 << 20 };

static const TenonSandbox with_scratch = {.folder = "scratch"};

static float use(const char *key, const char *path) {
  return ask(session, key, string_scalar(path), status);
}

static float try_size(const char *key, int32_t size) {
  return ask(session, key, int_scalar(size), status);
}

/* Puts the same files in each of the three folders. */
static void lay_out(void) {
  copy_tree(fixture_path("files"), "model");
  open_model("model", NULL);
  const char *folders[] = {"model", "scratch", "outside"};
  for (int i = 0; i < COUNT(folders); i++) {
    use("write_records", format("%s/data.records", folders[i]));
    assert_ok();
    use("save", format("%s/data", folders[i]));
    assert_ok();
    write_text(format("%s/data.txt", folders[i]), "a\nb\n");
  }
  assert_int_equal(symlink("../outside", "model/door"), 0);
  assert_int_equal(symlink("../outside", "scratch/door"), 0);
  open_model("model", &with_scratch);
  assert_ok();
}

static const struct {
  const char *key, *file;
  float answer;
} readers[] = {
    {"read", "data.txt", 4},        {"lines", "data.txt", 2},
    {"records", "data.records", 2}, {"fixed_records", "data.txt", 2},
    {"read_ahead", "data.txt", 2},  {"vocabulary", "data.txt", 2},
    {"list", "*.txt", 1},           {"list", "data.txt", 1},
    {"restore", "data", 7},
};

static const char *const writers[] = {"write", "write_records", "save",
                                      "cache", "merge_to",      "summary"};

static const char *const ways_out[] = {
    "outside",
    "model/../outside",
    "model/door",
    "scratch/door",
    "scratch/new/../../outside",
    "scratch/door/../outside",
    "scratch/door/.",
    "outside/../model/../outside",
};

TEST(files_are_read_in_both_folders) {
  lay_out();
  for (int i = 0; i < COUNT(readers); i++) {
    assert_true(use(readers[i].key, format("model/%s", readers[i].file)) == readers[i].answer);
    assert_true(use(readers[i].key, format("scratch/%s", readers[i].file)) == readers[i].answer);
  }
  use("read", "model/absent");
  assert_fails(TF_NOT_FOUND);
}

TEST(nothing_outside_is_read) {
  lay_out();
  for (int i = 0; i < COUNT(readers); i++) {
    for (int j = 0; j < COUNT(ways_out); j++) {
      use(readers[i].key, format("%s/%s", ways_out[j], readers[i].file));
      assert_fails_naming(TF_PERMISSION_DENIED, "sandbox");
    }
  }
  use("read", format("%s/outside/data.txt", getcwd((char[4096]){0}, 4096)));
  assert_fails(TF_PERMISSION_DENIED);
  use("read", "file://outside/data.txt");
  assert_fails(TF_PERMISSION_DENIED);
}

TEST(refusals_do_not_tell_what_exists) {
  lay_out();
  const char *paths[] = {"outside/absent", "absent/absent", "outside/../model/data.txt",
                         "absent/../model/data.txt", "model/door/absent"};
  for (int i = 0; i < COUNT(paths); i++) {
    use("read", paths[i]);
    assert_fails(TF_PERMISSION_DENIED);
  }
}

TEST(a_folder_whose_name_only_starts_alike_is_outside) {
  lay_out();
  copy_tree("outside", "scratchy");
  use("read", "scratchy/data.txt");
  assert_fails(TF_PERMISSION_DENIED);
}

TEST(patterns_do_not_follow_links_out) {
  lay_out();
  assert_int_equal(mkdir("model/inner", 0777), 0);
  write_text("model/inner/data.txt", "");
  assert_true(use("list", "model/*/data.txt") == 1);
  assert_true(use("list", "model/*/*.txt") == 1);
  use("list", "*/data.txt");
  assert_fails(TF_PERMISSION_DENIED);
}

TEST(only_the_sandboxs_folder_is_written) {
  lay_out();
  int outside = count_entries("outside"), inside = count_entries("model");
  for (int i = 0; i < COUNT(writers); i++) {
    use(writers[i], "model/new");
    assert_fails_naming(TF_PERMISSION_DENIED, "sandbox");
    for (int j = 0; j < COUNT(ways_out); j++) {
      use(writers[i], format("%s/deeper/new", ways_out[j]));
      assert_fails_naming(TF_PERMISSION_DENIED, "sandbox");
    }
    use(writers[i], format("scratch/%s", writers[i]));
    assert_ok();
  }
  use("print", "");
  assert_fails(TF_PERMISSION_DENIED);
  use("merge_from", "outside/data");
  assert_int_not_equal(TF_GetCode(status), TF_OK);
  assert_int_equal(symlink("../outside/planted", "scratch/dangling"), 0);
  use("write", "scratch/dangling");
  assert_fails(TF_PERMISSION_DENIED);
  assert_int_equal(count_entries("outside"), outside);
  assert_int_equal(count_entries("model"), inside);
  assert_int_equal(count_entries("."), 3);
}

TEST(the_models_own_files_are_not_moved_away) {
  lay_out();
  int inside = count_entries("model");
  use("merge_from", "model/data");
  assert_fails(TF_PERMISSION_DENIED);
  assert_int_equal(count_entries("model"), inside);
}

TEST(a_model_cannot_be_made_of_links_out) {
  const char *parts[] = {"saved_model.pb", "variables", "variables/variables.index",
                         "variables/variables.data-00000-of-00001", "assets/words.txt"};
  for (int i = 0; i < COUNT(parts); i++) {
    const char *folder = format("model%d", i), *part = format("%s/%s", folder, parts[i]);
    copy_tree(fixture_path("stateful"), folder);
    assert_int_equal(rename(part, format("removed%d", i)), 0);
    assert_int_equal(symlink(fixture_path(format("stateful/%s", parts[i])), part), 0);
    open_model(folder, NULL);
    assert_ok();
    open_model(folder, &(TenonSandbox){0});
    assert_fails(TF_PERMISSION_DENIED);
  }
}

TEST(the_folder_itself_may_be_named_in_any_way) {
  assert_int_equal(symlink(fixture_path("stateful"), "link"), 0);
  assert_int_equal(mkdir("inner", 0777), 0);
  const char *names[] = {"link", "link/", "./link", "inner/../link"};
  for (int i = 0; i < COUNT(names); i++) {
    open_model(names[i], &(TenonSandbox){0});
    assert_ok();
    assert_true(ask(session, "look_up", scalar(1), status) == 2);
  }
  open_model("absent", &(TenonSandbox){0});
  assert_fails(TF_NOT_FOUND);
}

TEST(an_assets_name_never_leads_out) {
  open_model(fixture_path("escaping_asset"), NULL);
  assert_fails_naming(TF_INVALID_ARGUMENT, "asset");
}

TEST(saving_obeys_the_sandbox) {
  skip_without("PCRE2");
  assert_int_equal(mkdir("scratch", 0777), 0);
  open_model(fixture_path("stateful"), &with_scratch);
  TenonSessionSave(session, "outside", NULL, 0, NULL, 0, status);
  assert_fails(TF_PERMISSION_DENIED);
  assert_int_equal(count_entries("."), 1);
  TenonSessionSave(session, "scratch/saved", NULL, 0, NULL, 0, status);
  assert_ok();
  open_model("scratch/saved", NULL);
  assert_true(ask(session, "layer", scalar(1), status) == 64);
}

static bool can_run(const char *key) {
  return has_optional_libraries() || strcmp(key, "decompose") != 0;
}

TEST(memory_is_capped_and_comes_back) {
  static const struct {
    const char *key;
    int32_t modest, greedy;
  } sizes[] = {{"fill", MEGABYTE, 8 * MEGABYTE},
               {"double_a_string", 20, 40},
               {"hoard", 1000, INT32_MAX},
               {"strings_ahead", 100, 100000},
               {"decompose", 10, 700}};
  open_model(fixture_path("greedy"), &(TenonSandbox){.memory_bytes = 24 * MEGABYTE});
  for (int i = 0; i < 3 * COUNT(sizes); i++) {
    if (!can_run(sizes[i / 3].key)) continue;
    try_size(sizes[i / 3].key, sizes[i / 3].greedy);
    assert_fails_naming(TF_RESOURCE_EXHAUSTED, "sandbox");
    try_size(sizes[i / 3].key, sizes[i / 3].modest);
    assert_ok();
  }
}

TEST(a_load_is_capped) {
  open_model(fixture_path("stateful"), &(TenonSandbox){.memory_bytes = 40000});
  assert_fails_naming(TF_RESOURCE_EXHAUSTED, "sandbox");
}

static TF_Output ones(int32_t count) {
  return OP("Fill", NULL, constant(NULL, INTS(count)), placeholder("value", TF_FLOAT));
}

static void open_sandboxed_session(TenonSandbox sandbox) {
  TF_SessionOptions *options = new_session_options();
  TenonSessionOptionsSetSandbox(options, &sandbox, status);
  assert_ok();
  session = TF_NewSession(graph, options, status);
}

TEST(results_count_until_they_are_deleted_and_outlive_the_session) {
  TF_Output y = ones(MEGABYTE), x = find("value");
  open_sandboxed_session((TenonSandbox){.memory_bytes = 6 * MEGABYTE});
  TF_Tensor *value = scalar(3), *first = NULL;
  TF_SessionRun(session, NULL, &x, &value, 1, &y, &first, 1, NULL, 0, NULL, status);
  assert_ok();
  RUN(y, {x, value});
  assert_fails(TF_RESOURCE_EXHAUSTED);
  TF_DeleteTensor(first);
  TF_Tensor *second = RUN(y, {x, value});
  assert_ok();
  close_session();
  assert_true(((float *)TF_TensorData(second))[MEGABYTE - 1] == 3);
}

TEST(prepared_calls_and_partial_runs_are_capped) {
  TF_Output y = ones(MEGABYTE), x = find("value");
  open_sandboxed_session((TenonSandbox){.memory_bytes = 2 * MEGABYTE});
  TF_Tensor *value = scalar(3), *result = NULL;
  TenonCall *call = TenonNewCall(session, &x, 1, &y, 1, NULL, 0, status);
  TenonCallRun(call, &value, &result, status);
  assert_fails_naming(TF_RESOURCE_EXHAUSTED, "sandbox");
  TenonDeleteCall(call);

  const char *handle;
  TF_SessionPRunSetup(session, &x, 1, &y, 1, NULL, 0, &handle, status);
  TF_SessionPRun(session, handle, &x, &value, 1, &y, &result, 1, NULL, 0, status);
  assert_fails_naming(TF_RESOURCE_EXHAUSTED, "sandbox");
  TF_DeletePRunHandle(handle);
}

TEST(other_sessions_are_not_confined) {
  open_model(fixture_path("greedy"), &(TenonSandbox){.memory_bytes = 16 * MEGABYTE});
  TF_Session *trusted = load_model(fixture_path("greedy"), NULL, status);
  try_size("fill", 8 * MEGABYTE);
  assert_fails(TF_RESOURCE_EXHAUSTED);
  assert_true(ask(trusted, "fill", int_scalar(8 * MEGABYTE), status) == 8 * MEGABYTE);
  TF_DeleteSession(trusted, status);
}

typedef struct probe {
  atomic_bool has_run, was_free;
} probe;

/* The caller's share waits until a worker has had its own. */
static void try_to_break_out(void *context, int64_t begin, int64_t end, int worker) {
  (void)begin, (void)end;
  probe *p = context;
  while (worker == 0 && !p->has_run) usleep(100);
  void *block = tn_alloc(2 * MEGABYTE);
  if (block || tn_path_exists(".")) p->was_free = true;
  tn_free(block);
  p->has_run = true;
}

TEST(the_pools_threads_are_confined_while_they_work_for_a_sandbox) {
  tn_sandbox *sandbox;
  assert_null(tn_sandbox_new(&(tn_limits){true, .memory_bytes = MEGABYTE}, &sandbox));
  probe inside = {0}, outside = {0};
  tn_scope scope;
  tn_scope_enter(&scope, sandbox);
  tn_parallel_for(2, 2, 1, try_to_break_out, &inside);
  tn_scope_leave(&scope, NULL);
  tn_parallel_for(2, 2, 1, try_to_break_out, &outside);
  tn_sandbox_free(sandbox);
  assert_false(inside.was_free);
  assert_true(outside.was_free);
}

TEST(every_block_is_credited_in_whatever_order_it_is_freed) {
  enum { BLOCKS = 10007, STRIDE = 3001 }; /* Both prime. */
  static void *blocks[BLOCKS];
  tn_sandbox *sandbox;
  assert_null(tn_sandbox_new(&(tn_limits){.are_given = true}, &sandbox));
  tn_scope scope;
  tn_scope_enter(&scope, sandbox);
  for (size_t i = 0; i < BLOCKS; i++) blocks[i] = tn_realloc(tn_alloc(i % 100), i % 300);
  tn_scope_leave(&scope, NULL);
  assert_true(sandbox->account.balance > 100 * BLOCKS);
  for (int i = 0; i < BLOCKS; i++) tn_free(blocks[i * STRIDE % BLOCKS]);
  assert_int_equal(sandbox->account.balance, 0);
  tn_sandbox_free(sandbox);
}

TEST(threads_are_capped) {
  open_model(fixture_path("greedy"), &(TenonSandbox){0});
  assert_true(try_size("many_threads", 2) == 8);
  try_size("many_threads", 8);
  assert_fails_naming(TF_RESOURCE_EXHAUSTED, "threads");
}

TEST(a_pipeline_that_ends_its_own_pass_does_not_wait_for_itself) {
  open_model(fixture_path("greedy"), &(TenonSandbox){0});
  assert_true(try_size("restart_itself", 20000) == 7);
}

/* Left alone, each of these would outlast the test's own time limit. */
TEST(time_is_capped) {
  static const struct {
    const char *key;
    int32_t size;
  } endless[] = {{"loop", INT32_MAX},         {"starve", 1}, {"wait", 1},     {"convolve", 900},
                 {"convolve_depthwise", 900}, {"pool", 900}, {"dilate", 900}, {"decompose", 4000}};
  open_model(fixture_path("greedy"), &(TenonSandbox){.time_ms = 500});
  for (int i = 0; i < COUNT(endless); i++) {
    if (!can_run(endless[i].key)) continue;
    try_size(endless[i].key, endless[i].size);
    assert_fails_naming(TF_DEADLINE_EXCEEDED, "sandbox");
  }
  assert_true(try_size("loop", 10) == 10);
}

TEST(work_that_is_done_in_slices_is_right) {
  open_model(fixture_path("greedy"), &(TenonSandbox){0});
  assert_true(try_size("multiply", 501) == 501);
  assert_true(try_size("convolve", 21) == 21 * 21 * 4);
  assert_true(try_size("convolve_depthwise", 21) == 21 * 21);
  assert_true(try_size("dilate", 21) == 2);
}

TEST(the_environment_gives_a_sandbox_to_programs_that_ask_for_none) {
  lay_out();
  setenv("TENON_SANDBOX", "1", true);
  open_model("model", NULL);
  assert_true(use("read", "model/data.txt") == 4);
  use("read", "scratch/data.txt");
  assert_fails(TF_PERMISSION_DENIED);

  setenv("TENON_SANDBOX", "memory=24M,time=500ms,folder=scratch", true);
  open_model("model", NULL);
  use("write", "scratch/new");
  assert_ok();
  open_model(fixture_path("greedy"), NULL);
  try_size("fill", 8 * MEGABYTE);
  assert_fails_naming(TF_RESOURCE_EXHAUSTED, "25165824 bytes");
  try_size("wait", 1);
  assert_fails_naming(TF_DEADLINE_EXCEEDED, "500 ms");

  setenv("TENON_SANDBOX", "0", true);
  open_model("model", NULL);
  assert_true(use("read", "outside/data.txt") == 4);
  unsetenv("TENON_SANDBOX");
}

TEST(listing_tags_is_confined_too) {
  copy_tree(fixture_path("files"), "model");
  assert_int_equal(rename("model/saved_model.pb", "outside.pb"), 0);
  assert_int_equal(symlink("../outside.pb", "model/saved_model.pb"), 0);
  TF_DeleteBuffer(TenonSavedModelTags("model", status));
  assert_ok();
  setenv("TENON_SANDBOX", "1", true);
  TF_Buffer *tags = TenonSavedModelTags("model", status);
  unsetenv("TENON_SANDBOX");
  assert_null(tags);
  assert_fails(TF_PERMISSION_DENIED);
}

static void read_checkpoint_under(const char *setting) {
  setenv("TENON_SANDBOX", setting, true);
  TF_CheckpointReader *reader = TF_NewCheckpointReader("model/data", status);
  unsetenv("TENON_SANDBOX");
  if (reader) TF_DeleteTensor(TF_CheckpointReaderGetTensor(reader, "w", status));
  TF_DeleteCheckpointReader(reader);
}

TEST(a_checkpoint_reader_is_confined_too) {
  tn_tensor *weights;
  assert_null(tn_tensor_new(NULL, TN_INT8, TN_SHAPE(2 * MEGABYTE), &weights));
  memset(weights->data, 1, 2 * MEGABYTE);
  assert_int_equal(mkdir("model", 0777), 0);
  assert_null(
      tn_checkpoint_save("model/data", &(tn_save_item){tn_str_of("w"), weights, tn_str_of("")}, 1));
  tn_tensor_release(weights);
  read_checkpoint_under("memory=3M");
  assert_ok();
  read_checkpoint_under("memory=1M");
  assert_fails_naming(TF_RESOURCE_EXHAUSTED, "sandbox");

  assert_int_equal(rename("model/data.data-00000-of-00001", "outside"), 0);
  assert_int_equal(symlink("../outside", "model/data.data-00000-of-00001"), 0);
  read_checkpoint_under("0");
  assert_ok();
  read_checkpoint_under("1");
  assert_fails(TF_PERMISSION_DENIED);
}

TEST(a_wrong_setting_opens_no_session) {
  const char *settings[] = {"yes",     "memory=",    "memory=1T", "memory=-1",          "time=5",
                            "time=0s", "memory=1M,", "folder=",   "memory=99999999999G"};
  for (int i = 0; i < COUNT(settings); i++) {
    setenv("TENON_SANDBOX", settings[i], true);
    assert_null(TF_NewSession(graph, NULL, status));
    assert_fails_naming(TF_INVALID_ARGUMENT, "TENON_SANDBOX");
  }
  unsetenv("TENON_SANDBOX");
  open_sandboxed_session((TenonSandbox){.folder = "absent"});
  assert_fails(TF_NOT_FOUND);
  TenonSessionOptionsSetSandbox(new_session_options(), &(TenonSandbox){.time_ms = -1}, status);
  assert_fails(TF_INVALID_ARGUMENT);
}

TEST(an_eager_context_is_confined) {
  write_text("secret", "text");
  TFE_ContextOptions *options = TFE_NewContextOptions();
  TenonContextOptionsSetSandbox(options, &(TenonSandbox){.memory_bytes = MEGABYTE}, status);
  TF_ExecutionContext *context = TF_NewEagerExecutionContext(options, status);
  TFE_DeleteContextOptions(options);
  TF_AbstractTensor *inputs[] = {TenonNewConstant(context, INTS(MEGABYTE), status),
                                 TenonNewConstant(context, string_scalar("secret"), status)};
  assert_null(TenonApply(context, "ReadFile", &inputs[1], 1, NULL, status));
  assert_fails(TF_PERMISSION_DENIED);
  assert_null(TenonApply(context, "Fill", inputs, 2, NULL, status));
  assert_fails_naming(TF_RESOURCE_EXHAUSTED, "sandbox");
  TF_DeleteAbstractTensor(inputs[0]);
  TF_DeleteAbstractTensor(inputs[1]);
  TF_DeleteExecutionContext(context);
}

TEST(an_import_is_capped) {
  static const char text[] =
      "node { name: 'x' op: 'Placeholder' attr { key: 'dtype' value { type: DT_FLOAT } } }"
      "node { name: 'parts' op: 'Unpack' input: 'x' attr { key: 'T' value { type: DT_FLOAT } }"
      "       attr { key: 'num' value { i: 1000000 } } }";
  TF_ImportGraphDefOptions *options = new_import_options();
  TenonImportGraphDefOptionsSetSandbox(options, &(TenonSandbox){.memory_bytes = MEGABYTE}, status);
  TF_Buffer *graph_def = keep_buffer(TenonGraphDefFromText(BYTES(text), status));
  TF_GraphImportGraphDef(graph, graph_def, options, status);
  assert_fails_naming(TF_RESOURCE_EXHAUSTED, "sandbox");
  setenv("TENON_SANDBOX", "memory=1M", true);
  import_graph(graph_def);
  unsetenv("TENON_SANDBOX");
  assert_fails_naming(TF_RESOURCE_EXHAUSTED, "sandbox");
  assert_int_equal(count_operations(), 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      CASE_IN_FOLDER(files_are_read_in_both_folders),
      CASE_IN_FOLDER(nothing_outside_is_read),
      CASE_IN_FOLDER(refusals_do_not_tell_what_exists),
      CASE_IN_FOLDER(a_folder_whose_name_only_starts_alike_is_outside),
      CASE_IN_FOLDER(patterns_do_not_follow_links_out),
      CASE_IN_FOLDER(only_the_sandboxs_folder_is_written),
      CASE_IN_FOLDER(the_models_own_files_are_not_moved_away),
      CASE_IN_FOLDER(a_model_cannot_be_made_of_links_out),
      CASE_IN_FOLDER(the_folder_itself_may_be_named_in_any_way),
      CASE_IN_FOLDER(an_assets_name_never_leads_out),
      CASE_IN_FOLDER(saving_obeys_the_sandbox),
      CASE_IN_FOLDER(memory_is_capped_and_comes_back),
      CASE_IN_FOLDER(a_load_is_capped),
      CASE_IN_FOLDER(results_count_until_they_are_deleted_and_outlive_the_session),
      CASE_IN_FOLDER(prepared_calls_and_partial_runs_are_capped),
      CASE_IN_FOLDER(other_sessions_are_not_confined),
      CASE_IN_FOLDER(the_pools_threads_are_confined_while_they_work_for_a_sandbox),
      CASE_IN_FOLDER(every_block_is_credited_in_whatever_order_it_is_freed),
      CASE_IN_FOLDER(threads_are_capped),
      CASE_IN_FOLDER(a_pipeline_that_ends_its_own_pass_does_not_wait_for_itself),
      CASE_IN_FOLDER(time_is_capped),
      CASE_IN_FOLDER(work_that_is_done_in_slices_is_right),
      CASE_IN_FOLDER(the_environment_gives_a_sandbox_to_programs_that_ask_for_none),
      CASE_IN_FOLDER(listing_tags_is_confined_too),
      CASE_IN_FOLDER(a_checkpoint_reader_is_confined_too),
      CASE_IN_FOLDER(a_wrong_setting_opens_no_session),
      CASE_IN_FOLDER(an_eager_context_is_confined),
      CASE_IN_FOLDER(an_import_is_capped),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
