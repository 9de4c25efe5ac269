#include "runtime/session.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/integer.h"
#include "base/lock.h"
#include "base/scope.h"
#include "kernel/crew.h"
#include "kernel/variable.h"
#include "runtime/partial.h"

typedef struct tn_cached_program {
  tn_run_spec spec;
  tn_program *program;
} cached_program;

static atomic_uint_fast64_t generation;

tn_status *tn_session_new(tn_graph *graph, const tn_config *config, tn_session **out) {
  *out = tn_zalloc(sizeof **out);
  if (!*out) return tn_out_of_memory();
  (*out)->generation = atomic_load(&generation);
  (*out)->timeout_ms = config->timeout_ms;
  tn_status *err = tn_engine_init(&(*out)->engine, graph, config);
  if (err) {
    tn_session_free(*out);
    *out = NULL;
  }
  return err;
}

void tn_session_free(tn_session *session) {
  if (!session) return;
  for (size_t i = 0; i < session->programs.capacity; i++) {
    const cached_program *cached = session->programs.entries[i].value;
    if (cached) tn_program_free(cached->program);
  }
  tn_map_free(&session->programs);
  tn_partial_runs_free(session);
  tn_arena_free(&session->arena);
  tn_engine_destroy(&session->engine);
  tn_free(session);
}

void tn_session_close(tn_session *session) {
  atomic_store(&session->is_closed, true);
  tn_roster_close(session->engine.host.roster);
}

void tn_session_close_all(void) {
  atomic_fetch_add(&generation, 1);
}

static tn_status *check_edges(const tn_graph *graph, const tn_edge *edges, int count,
                              const char *what) {
  for (int i = 0; i < count; i++) {
    tn_status *err = tn_edge_check(graph, edges[i]);
    if (err) return tn_annotate(err, "%s %d", what, i);
  }
  return NULL;
}

static tn_status *check_open(const tn_session *session) {
  if (!atomic_load(&session->is_closed) && session->generation == atomic_load(&generation)) {
    return NULL;
  }
  return tn_error(TN_CANCELLED, "the session is closed; make a new one");
}

tn_status *tn_session_check(const tn_session *session, const tn_run_spec *spec) {
  const tn_graph *graph = session->engine.graph;
  TN_TRY(check_open(session));

  TN_TRY(check_edges(graph, spec->feeds, spec->feed_count, "feed"));
  TN_TRY(check_edges(graph, spec->fetches, spec->fetch_count, "fetch"));
  for (int i = 0; i < spec->target_count; i++) {
    if (spec->targets[i] && spec->targets[i]->graph == graph) continue;
    return tn_invalid(
        "target %d is NULL or belongs to another graph; check the name given to "
        "TF_GraphOperationByName",
        i);
  }
  return NULL;
}

tn_status *tn_run_spec_check_goal(const tn_run_spec *spec) {
  if (spec->fetch_count > 0 || spec->target_count > 0) return NULL;
  return tn_invalid("a run needs at least one output to fetch or target to run");
}

tn_plan_request tn_session_request(const tn_session *session, const tn_run_spec *spec) {
  return (tn_plan_request){.graph = session->engine.graph, .scope = "", .spec = *spec};
}

static bool same_edges(const tn_edge *a, const tn_edge *b, int count) {
  for (int i = 0; i < count; i++) {
    if (!tn_edge_equal(a[i], b[i])) return false;
  }
  return true;
}

static bool same_spec(const tn_run_spec *a, const tn_run_spec *b) {
  if (a->feed_count != b->feed_count || a->fetch_count != b->fetch_count ||
      a->target_count != b->target_count) {
    return false;
  }
  for (int i = 0; i < a->target_count; i++) {
    if (a->targets[i] != b->targets[i]) return false;
  }
  return same_edges(a->feeds, b->feeds, a->feed_count) &&
         same_edges(a->fetches, b->fetches, a->fetch_count);
}

static void append_edges(tn_bytes *key, const tn_edge *edges, int count) {
  tn_bytes_append(key, &count, sizeof count);
  for (int i = 0; i < count; i++) {
    const int pair[] = {edges[i].node->id, edges[i].index};
    tn_bytes_append(key, pair, sizeof pair);
  }
}

static tn_status *add_program(tn_session *session, const tn_run_spec *spec, tn_str key,
                              cached_program **out) {
  tn_arena *arena = &session->arena;
  cached_program *cached = *out = tn_arena_alloc(arena, sizeof *cached);
  if (!cached) return tn_out_of_memory();
  tn_run_spec *kept = &cached->spec;
  *kept = *spec;
  kept->feeds = tn_arena_copy(arena, spec->feeds, (size_t)spec->feed_count, sizeof(tn_edge));
  kept->fetches = tn_arena_copy(arena, spec->fetches, (size_t)spec->fetch_count, sizeof(tn_edge));
  kept->targets =
      tn_arena_copy(arena, spec->targets, (size_t)spec->target_count, sizeof(tn_node *));
  key.data = tn_arena_string(arena, key);
  if (!kept->feeds || !kept->fetches || !kept->targets || !key.data) return tn_out_of_memory();

  tn_engine *engine = &session->engine;
  tn_plan_request request = tn_session_request(session, kept);
  TN_TRY(tn_program_new(engine, &request, &cached->program));
  tn_status *err = tn_map_put(&session->programs, key, cached);
  if (err) tn_program_free(cached->program);
  return err;
}

static tn_status *find_program(tn_session *session, const tn_run_spec *spec, cached_program **out) {
  TN_TRY(check_open(session));
  *out = atomic_load_explicit(&session->latest, memory_order_acquire);
  if (*out && same_spec(&(*out)->spec, spec)) return NULL;

  TN_TRY(tn_session_check(session, spec));
  TN_TRY(tn_run_spec_check_goal(spec));
  tn_bytes key = {0};
  append_edges(&key, spec->feeds, spec->feed_count);
  append_edges(&key, spec->fetches, spec->fetch_count);
  for (int i = 0; i < spec->target_count; i++) {
    tn_bytes_append(&key, &spec->targets[i]->id, sizeof(int));
  }
  tn_status *err = tn_bytes_check(&key);
  tn_lock(&session->engine.graph->lock);
  *out = err ? NULL : tn_map_get(&session->programs, tn_bytes_str(&key));
  if (!err && !*out) err = add_program(session, spec, tn_bytes_str(&key), out);
  if (!err) atomic_store(&session->latest, *out);
  tn_unlock(&session->engine.graph->lock);
  tn_bytes_free(&key);
  return err;
}

tn_status *tn_session_program(tn_session *session, const tn_run_spec *spec, tn_program **program) {
  cached_program *cached;
  TN_TRY(find_program(session, spec, &cached));
  *program = cached->program;
  return NULL;
}

tn_status *tn_session_ready_run(tn_session *session, tn_run_options options, tn_run *run) {
  int64_t timeout_ms = options.timeout_ms > 0 ? options.timeout_ms : session->timeout_ms;
  run->cancelled = &session->is_closed;
  run->deadline = timeout_ms > 0 ? tn_now_ns() + tn_min(timeout_ms, INT32_MAX) * TN_NS_PER_MS : 0;
  run->stopwatch = options.stopwatch;
  return check_open(session);
}

static tn_status *run_program(tn_session *session, tn_program *program, tn_run_options options,
                              tn_arguments feeds, tn_tensor **results) {
  tn_run *run;
  TN_TRY(tn_engine_begin_run(&session->engine, &run));
  tn_status *err = tn_session_ready_run(session, options, run);
  tn_scope scope;
  tn_scope_enter(&scope, session->engine.host.sandbox);
  if (!err) err = tn_program_run(program, run, feeds, results);
  err = tn_scope_leave(&scope, err);
  tn_engine_end_run(&session->engine, run);
  if (err && err->code == TN_FAILED_PRECONDITION && session->missing_checkpoint) {
    return tn_annotate(err, "the SavedModel lacks %s, so nothing was restored",
                       session->missing_checkpoint);
  }
  return err;
}

tn_status *tn_session_run(tn_session *session, const tn_run_spec *spec, tn_run_options options,
                          tn_tensor **feeds, tn_tensor **results) {
  tn_program *program;
  TN_TRY(tn_session_program(session, spec, &program));
  tn_arguments arguments = {feeds, spec->feed_count, false};
  return run_program(session, program, options, arguments, results);
}

tn_status *tn_session_run_once(tn_session *session, const tn_run_spec *spec, tn_tensor **feeds) {
  tn_engine *engine = &session->engine;
  tn_plan_request request = tn_session_request(session, spec);
  request.is_plain = true;
  tn_program *program;
  TN_TRY(tn_session_check(session, spec));
  TN_TRY(tn_program_new(engine, &request, &program));
  tn_arguments arguments = {feeds, spec->feed_count, false};
  tn_status *err = run_program(session, program, (tn_run_options){0}, arguments, NULL);
  tn_program_free(program);
  return err;
}

tn_status *tn_session_variable(tn_session *session, const tn_node *node, tn_variable **out) {
  tn_kernel kernel = {NULL, node->name, node->attrs, &session->engine.host, NULL};
  return tn_variable_named_by(node->signature->name, &kernel, out);
}
