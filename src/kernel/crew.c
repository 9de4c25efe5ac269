#include "kernel/crew.h"

#include <unistd.h>

#include "base/alloc.h"
#include "base/thread.h"

/* A roster's lock is taken before a crew's. */
struct tn_roster {
  tn_object object;
  pthread_mutex_t lock;
  pthread_cond_t left;
  tn_crew *crews;
  int working; /* Threads that may still use the host. */
  bool is_closed;
  _Atomic(pid_t) process; /* The one that has those threads; 0 before the first is started. */
};

static const tn_class roster_class = {"roster", sizeof(tn_roster), NULL, NULL};

tn_status *tn_roster_new(tn_roster **out) {
  *out = tn_object_new(&roster_class);
  if (!*out) return tn_out_of_memory();
  pthread_mutex_init(&(*out)->lock, NULL);
  pthread_cond_init(&(*out)->left, NULL);
  return NULL;
}

/* A forked child forgets its parent's crews, and the lock that one of their threads may hold. */
static void lock_roster(tn_roster *roster) {
  pid_t self = getpid();
  pid_t previous = atomic_exchange(&roster->process, self);
  if (previous && previous != self) {
    pthread_mutex_init(&roster->lock, NULL);
    pthread_cond_init(&roster->left, NULL);
    roster->crews = NULL;
    roster->working = 0;
  }
  pthread_mutex_lock(&roster->lock);
}

static void signal_stop(tn_crew *crew) {
  pthread_mutex_lock(&crew->lock);
  atomic_store(&crew->is_stopping, true);
  pthread_cond_broadcast(&crew->changed);
  pthread_mutex_unlock(&crew->lock);
}

void tn_roster_close(tn_roster *roster) {
  if (!roster) return;
  lock_roster(roster);
  roster->is_closed = true;
  for (tn_crew *crew = roster->crews; crew; crew = crew->next) signal_stop(crew);
  while (roster->working > 0) pthread_cond_wait(&roster->left, &roster->lock);
  pthread_mutex_unlock(&roster->lock);
}

void tn_crew_init(tn_crew *crew, const tn_kernel *kernel) {
  *crew = (tn_crew){.kernel = kernel, .roster = tn_object_retain(kernel->host->roster)};
  pthread_mutex_init(&crew->lock, NULL);
  tn_condition_init(&crew->changed);
}

static void *run_member(void *argument) {
  tn_crew *crew = argument;
  tn_recycler recycler = {0};
  tn_run run = {
      .recycler = &recycler, .cancelled = &crew->is_stopping, .call_depth = crew->call_depth};
  tn_call call = {.kernel = crew->kernel, .threads = crew->kernel_threads, .run = &run};
  for (bool goes_on = true; goes_on && !atomic_load(&crew->is_stopping);) {
    goes_on = crew->task(&call, crew->context);
    tn_run_drop_temporaries(&run, 0);
    tn_recycler_settle(&recycler);
  }
  tn_run_destroy(&run);

  tn_roster *roster = crew->roster;
  pthread_mutex_lock(&roster->lock);
  roster->working--;
  pthread_cond_broadcast(&roster->left);
  pthread_mutex_unlock(&roster->lock);
  return NULL;
}

static tn_status *start_members(tn_crew *crew, int count) {
  tn_roster *roster = crew->roster;
  if (roster->is_closed) return tn_error(TN_CANCELLED, "the session or context is closed");
  int failure = 0;
  while (crew->thread_count < count && !failure) {
    failure = tn_thread_start(&crew->threads[crew->thread_count], run_member, crew);
    if (!failure) crew->thread_count++;
  }
  if (crew->thread_count == 0) return tn_errno_error(failure, "starting a thread");
  roster->working += crew->thread_count;
  crew->next = roster->crews;
  roster->crews = crew;
  crew->process = getpid();
  return NULL;
}

tn_status *tn_crew_start(const tn_call *c, tn_crew *crew, int count, tn_crew_task *task,
                         void *context) {
  tn_free(crew->threads);
  crew->threads = tn_zalloc_array((size_t)count, sizeof *crew->threads);
  if (!crew->threads) return tn_out_of_memory();
  crew->task = task;
  crew->context = context;
  crew->call_depth = c->run->call_depth;
  crew->kernel_threads = count < c->threads ? c->threads / count : 1;
  lock_roster(crew->roster);
  tn_status *err = start_members(crew, count);
  pthread_mutex_unlock(&crew->roster->lock);
  return err;
}

static bool lost_its_threads(const tn_crew *crew) {
  return crew->thread_count > 0 && crew->process != getpid();
}

tn_status *tn_crew_enter(tn_crew *crew) {
  if (lost_its_threads(crew)) {
    return tn_error(TN_FAILED_PRECONDITION,
                    "this iterator's threads did not survive a fork; initialize it again");
  }
  pthread_mutex_lock(&crew->lock);
  return NULL;
}

bool tn_crew_sleep(tn_crew *crew) {
  if (!atomic_load(&crew->is_stopping)) pthread_cond_wait(&crew->changed, &crew->lock);
  return !atomic_load(&crew->is_stopping);
}

tn_status *tn_crew_await(tn_crew *crew, const tn_run *run) {
  if (atomic_load(&crew->is_stopping)) {
    return tn_error(TN_CANCELLED, "the session or context is closed");
  }
  return tn_run_wait(run, &crew->changed, &crew->lock);
}

static void disband(tn_crew *crew) {
  signal_stop(crew);
  for (int i = 0; i < crew->thread_count; i++) pthread_join(crew->threads[i], NULL);
  lock_roster(crew->roster);
  tn_crew **link = &crew->roster->crews;
  while (*link != crew) link = &(*link)->next;
  *link = crew->next;
  pthread_mutex_unlock(&crew->roster->lock);
}

void tn_crew_destroy(tn_crew *crew) {
  if (crew->thread_count > 0 && !lost_its_threads(crew)) disband(crew);
  tn_free(crew->threads);
  tn_object_release(crew->roster);
  *crew = (tn_crew){0};
}
